// Package config reads the settings: call Load.
//
// Later sources win: the defaults, the user's file, the project's files, --config and the environment. A project's
// file comes from whoever wrote the repository, so it may set only some keys, and only so that less is sent.
package config

import (
	"slices"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// FileName is the name of the user's and of the project's settings file.
const FileName = "gemini-config.json"

// MaxAutoTimeout is the longest auto_timeout.
const MaxAutoTimeout = 170 * time.Second

// Settings are the values in force. Their JSON form holds no secret.
//
// A field's tags give its key in files and its variable. Its default, its valid values and what a project may do
// with it are in [Defaults].
type Settings struct {
	Enabled          Setting[bool]          `json:"enabled" envconfig:"GEMINI_ENABLED"`
	Engine           Setting[string]        `json:"engine" envconfig:"GEMINI_ENGINE"`
	CLICommand       Setting[string]        `json:"cli_command" envconfig:"GEMINI_CLI_COMMAND"`
	Timeout          Setting[time.Duration] `json:"timeout" envconfig:"GEMINI_TIMEOUT"`
	RateLimitDelay   Setting[time.Duration] `json:"rate_limit_delay" envconfig:"GEMINI_RATE_LIMIT"`
	MaxAPICalls      Setting[int]           `json:"max_api_calls" envconfig:"GEMINI_MAX_API_CALLS"`
	Explore          Setting[bool]          `json:"explore" envconfig:"GEMINI_EXPLORE"`
	MaxContextLength Setting[int]           `json:"max_context_length" envconfig:"GEMINI_MAX_CONTEXT"` // 0: no cut
	SandboxMode      Setting[bool]          `json:"sandbox_mode" envconfig:"GEMINI_SANDBOX"`
	ReviewVerify     Setting[bool]          `json:"review_verify" envconfig:"GEMINI_REVIEW_VERIFY"`
	ReviewComments   Setting[int]           `json:"review_comments" envconfig:"GEMINI_REVIEW_COMMENTS"`

	Model           Setting[string]    `json:"model" envconfig:"GEMINI_MODEL"`
	FallbackModel   Setting[string]    `json:"fallback_model" envconfig:"GEMINI_FALLBACK_MODEL"`
	AllowedModels   Setting[[]string]  `json:"allowed_models" envconfig:"GEMINI_ALLOWED_MODELS"` // empty: all
	Providers       Setting[Providers] `json:"providers,omitzero" envconfig:"GEMINI_PROVIDERS"`
	SystemPrompt    Setting[string]    `json:"system_prompt,omitzero" envconfig:"GEMINI_SYSTEM_PROMPT"`
	Temperature     Setting[*float64]  `json:"temperature,omitzero" envconfig:"GEMINI_TEMPERATURE"`
	MaxOutputTokens Setting[int]       `json:"max_output_tokens,omitzero" envconfig:"GEMINI_MAX_OUTPUT_TOKENS"`

	AutoConsult  Setting[bool]          `json:"auto_consult" envconfig:"GEMINI_AUTO_CONSULT"`
	AutoMoments  Setting[[]string]      `json:"auto_moments" envconfig:"GEMINI_AUTO_MOMENTS"` // empty: none
	AutoEvidence Setting[string]        `json:"auto_evidence" envconfig:"GEMINI_AUTO_EVIDENCE"`
	AutoModel    Setting[string]        `json:"auto_model" envconfig:"GEMINI_AUTO_MODEL"` // by default, Model
	AutoHeadless Setting[bool]          `json:"auto_headless" envconfig:"GEMINI_AUTO_HEADLESS"`
	AutoTimeout  Setting[time.Duration] `json:"auto_timeout" envconfig:"GEMINI_AUTO_TIMEOUT"`
	AutoCooldown Setting[time.Duration] `json:"auto_cooldown" envconfig:"GEMINI_AUTO_COOLDOWN"`
	AutoPerHour  Setting[int]           `json:"auto_per_hour" envconfig:"GEMINI_AUTO_PER_HOUR"`

	Sensitivity           Setting[string]   `json:"sensitivity" envconfig:"GEMINI_SENSITIVITY"`
	UncertaintyThresholds Thresholds        `json:"uncertainty_thresholds" ignored:"true"`
	ExtraPatterns         ExtraPatterns     `json:"extra_patterns" ignored:"true"`
	ExcludePatterns       Setting[Patterns] `json:"exclude_patterns,omitzero" ignored:"true"`

	LogConsultations  Setting[bool]   `json:"log_consultations" envconfig:"GEMINI_LOG_CONSULTATIONS"`
	DebugMode         Setting[bool]   `json:"debug_mode" envconfig:"GEMINI_DEBUG"`
	IncludeHistory    Setting[bool]   `json:"include_history" envconfig:"GEMINI_INCLUDE_HISTORY"`
	MaxHistoryEntries Setting[int]    `json:"max_history_entries" envconfig:"GEMINI_MAX_HISTORY"`
	StateDir          Setting[string] `json:"state_dir" envconfig:"GEMINI_STATE_DIR"`

	ImageTool  Setting[bool]   `json:"image_tool" envconfig:"GEMINI_IMAGE_TOOL"`
	ImageModel Setting[string] `json:"image_model" envconfig:"GEMINI_IMAGE_MODEL"`
	ImageDir   Setting[string] `json:"image_dir" envconfig:"GEMINI_IMAGE_DIR"`

	Port            Setting[int]    `json:"port" envconfig:"GEMINI_MCP_PORT"`
	Host            Setting[string] `json:"host" envconfig:"GEMINI_MCP_HOST"`
	AuthSecretKey   Setting[string] `json:"-" envconfig:"GEMINI_AUTH_SECRET_KEY"`
	ContainerPolicy Setting[string] `json:"container_policy" envconfig:"GEMINI_CONTAINER_POLICY"`
	Prewarm         Setting[bool]   `json:"prewarm" envconfig:"GEMINI_PREWARM"`

	Report `ignored:"true"`
}

// Report says how the settings came about.
type Report struct {
	UserDir string     `json:"user_dir"`          // the user's settings folder; "" if there is no home
	Files   []string   `json:"files,omitempty"`   // the files that were loaded
	Remarks text.Notes `json:"remarks,omitempty"` // keys that were ignored or unknown

	// ProjectAutoOff says that a project's file turned enabled or auto_consult off, which nothing overrides.
	ProjectAutoOff bool `json:"project_auto_off,omitempty"`
	// DisabledBy is the project's file that turned enabled off, or "".
	DisabledBy string `json:"disabled_by,omitempty"`
}

// Thresholds says which kinds of sign the detector looks for.
type Thresholds struct {
	UncertaintyPatterns Setting[bool] `json:"uncertainty_patterns"`
	ComplexDecisions    Setting[bool] `json:"complex_decisions"`
	CriticalOperations  Setting[bool] `json:"critical_operations"`
}

// ExtraPatterns are the user's own signs of each kind.
type ExtraPatterns struct {
	UncertaintyPatterns Setting[Patterns] `json:"uncertainty_patterns,omitzero"`
	ComplexDecisions    Setting[Patterns] `json:"complex_decisions,omitzero"`
	CriticalOperations  Setting[Patterns] `json:"critical_operations,omitzero"`
	Complaints          Setting[Patterns] `json:"complaints,omitzero"` // looked for in the user's prompts
}

// Patterns are valid regular expressions. Those of several files add up.
type Patterns []string

// These lists start with the value that sends least.
var (
	evidenceLevels = []string{"reply", "changes", "output"}
	sensitivities  = []string{"low", "normal", "high", "any"}
)

// Defaults returns the settings that hold if no source gives any.
func Defaults() Settings {
	on, off := one(true, onOff).forProjects(onlyOff), one(false, onOff)
	model := one("", modelName).forProjects(free)
	patterns := Setting[Patterns]{parse: addPatterns}.forProjects(free)
	path := Setting[string]{parse: absolutePath}
	return Settings{
		Enabled:          on,
		Engine:           one("auto", choice("auto", "cli", "api")),
		CLICommand:       one("gemini", anyText),
		Timeout:          one(600*time.Second, between{0.001, 86400}.seconds).forProjects(free),
		RateLimitDelay:   one(2*time.Second, between{0, 3600}.seconds).forProjects(noShorterThanUsers),
		MaxAPICalls:      one(30, between{1, 10_000}.whole),
		Explore:          on,
		MaxContextLength: one(0, between{0, 100_000_000}.whole).forProjects(lowerLimit),
		SandboxMode:      Setting[bool]{Value: true, parse: alwaysOn}.forProjects(free),
		ReviewVerify:     on,
		ReviewComments:   one(5, between{0, 1000}.whole).forProjects(free),

		Model:           one("flash", modelName).forProjects(free),
		FallbackModel:   model,
		AllowedModels:   list(nil, modelName),
		Providers:       Setting[Providers]{parse: parseProviders},
		SystemPrompt:    one("", anyText),
		Temperature:     one(nil, between{0, 2}.number),
		MaxOutputTokens: one(0, between{0, 1_000_000}.whole),

		AutoConsult:  on,
		AutoMoments:  list(slices.Clone(moments), moment).forProjects(subset),
		AutoEvidence: one("changes", choice(evidenceLevels...)).forProjects(earlierIn(evidenceLevels)),
		AutoModel:    model,
		AutoHeadless: off,
		AutoTimeout:  one(60*time.Second, between{0.001, MaxAutoTimeout.Seconds()}.seconds).forProjects(free),
		AutoCooldown: one(120*time.Second, between{0, 86400}.seconds),
		AutoPerHour:  one(10, between{1, 100_000}.whole),

		Sensitivity:           one("normal", choice(sensitivities...)).forProjects(earlierIn(sensitivities)),
		UncertaintyThresholds: Thresholds{on, on, on},
		ExtraPatterns:         ExtraPatterns{patterns, patterns, patterns, patterns},
		ExcludePatterns:       patterns,

		LogConsultations:  on,
		DebugMode:         off.forProjects(unlessUserSet),
		IncludeHistory:    on,
		MaxHistoryEntries: one(10, between{0, 1000}.whole).forProjects(lower),
		StateDir:          path,

		ImageTool:  off,
		ImageModel: one("gemini-nano-banana-2.1", modelName),
		ImageDir:   path,

		Port:            one(8006, between{0, 65535}.whole),
		Host:            one("127.0.0.1", anyText),
		AuthSecretKey:   one("", anyText),
		ContainerPolicy: one("auto", choice("auto", "refuse", "allow")),
		Prewarm:         off,
	}
}
