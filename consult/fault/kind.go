package fault

// A Kind names a fault for programs. docs/troubleshooting.md explains each.
type Kind string

// Faults in what the caller asked for.
const (
	InvalidArgument Kind = "invalid_argument"
	TooLarge        Kind = "too_large"
	NotFound        Kind = "not_found"
	FileRefused     Kind = "file_refused"
	BadDiff         Kind = "bad_diff"
	ModelNotAllowed Kind = "model_not_allowed"
	Disabled        Kind = "disabled"
	Busy            Kind = "busy"
	Cancelled       Kind = "cancelled"
	Timeout         Kind = "timeout"
)

// Faults in the set-up.
const (
	BadSettings        Kind = "bad_settings"
	Container          Kind = "container"
	NoCredential       Kind = "no_credential"
	SignInRequired     Kind = "sign_in_required"
	UnsupportedAccount Kind = "unsupported_account"
	CLINotFound        Kind = "cli_not_found"
	NodeNotFound       Kind = "node_not_found"
	CLITooOld          Kind = "cli_too_old"
	CLIFailed          Kind = "cli_failed"
	UnsafeCLI          Kind = "unsafe_cli"
	History            Kind = "history"
	Internal           Kind = "internal"
)

// Faults of a model, of its API or of a forge.
const (
	BadCredential   Kind = "bad_credential"
	UnknownModel    Kind = "unknown_model"
	QuotaExhausted  Kind = "quota_exhausted"
	RateLimited     Kind = "rate_limited"
	Unavailable     Kind = "unavailable"
	Network         Kind = "network"
	Rejected        Kind = "rejected"
	EmptyResponse   Kind = "empty_response"
	UnreadableReply Kind = "unreadable_reply"
	GitHub          Kind = "github"
)

// Faults in an HTTP request.
const (
	Unauthorized     Kind = "unauthorized"
	Forbidden        Kind = "forbidden"
	UnknownTool      Kind = "unknown_tool"
	MethodNotAllowed Kind = "method_not_allowed"
	NotJSON          Kind = "not_json"
)
