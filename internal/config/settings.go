// Package config reads the settings: call Load.
//
// Later sources win: the defaults, the user's file, the project's file, --config
// and the environment. A project's file comes from whoever wrote the repository,
// so it may set only some keys, and cannot undo the user's caution.
package config

import (
	"encoding/json"
	"time"
)

// FileName is the name of the user's and of the project's settings file.
const FileName = "gemini-config.json"

// Settings are the values in force. Their JSON form holds no secret.
//
// A field's tags are all that declares a setting: json is its key, envconfig its
// variable, valid its range or form, and project says that a project may set it.
type Settings struct {
	Enabled     bool   `json:"enabled" envconfig:"GEMINI_ENABLED" project:"true"`
	AutoConsult bool   `json:"auto_consult" envconfig:"GEMINI_AUTO_CONSULT" project:"true"`
	CLICommand  string `json:"cli_command" envconfig:"GEMINI_CLI_COMMAND"`

	Engine       string    `json:"engine" envconfig:"GEMINI_ENGINE" valid:"auto|cli|api"`
	MaxAPICalls  int       `json:"max_api_calls" envconfig:"GEMINI_MAX_API_CALLS" valid:"1..10000"`
	Providers    Providers `json:"providers,omitempty" envconfig:"GEMINI_PROVIDERS"`
	ReviewVerify bool      `json:"review_verify" envconfig:"GEMINI_REVIEW_VERIFY" project:"true"`

	AutoMoments  Moments `json:"auto_moments" envconfig:"GEMINI_AUTO_MOMENTS" valid:"doubt|stuck|plan" project:"true"`
	AutoEvidence string  `json:"auto_evidence" envconfig:"GEMINI_AUTO_EVIDENCE" valid:"reply|changes|output" project:"true"` // least first
	AutoModel    string  `json:"auto_model" envconfig:"GEMINI_AUTO_MODEL" valid:"model" project:"true"`                      // Model, unless it was set
	AutoHeadless bool    `json:"auto_headless" envconfig:"GEMINI_AUTO_HEADLESS"`

	Timeout        Duration `json:"timeout" envconfig:"GEMINI_TIMEOUT" valid:"0.001..86400" project:"true"`
	AutoTimeout    Duration `json:"auto_timeout" envconfig:"GEMINI_AUTO_TIMEOUT" valid:"0.001..170" project:"true"`
	AutoCooldown   Duration `json:"auto_cooldown" envconfig:"GEMINI_AUTO_COOLDOWN" valid:"0..86400"`
	AutoPerHour    int      `json:"auto_per_hour" envconfig:"GEMINI_AUTO_PER_HOUR" valid:"1..100000"`
	RateLimitDelay Duration `json:"rate_limit_delay" envconfig:"GEMINI_RATE_LIMIT" valid:"0..3600" project:"true"`

	Explore          bool     `json:"explore" envconfig:"GEMINI_EXPLORE" project:"true"`
	MaxContextLength int      `json:"max_context_length" envconfig:"GEMINI_MAX_CONTEXT" valid:"0..100000000" project:"true"` // 0: no cut
	SandboxMode      alwaysOn `json:"sandbox_mode" envconfig:"GEMINI_SANDBOX" project:"true"`

	Model           string   `json:"model" envconfig:"GEMINI_MODEL" valid:"model" project:"true"`
	FallbackModel   string   `json:"fallback_model" envconfig:"GEMINI_FALLBACK_MODEL" valid:"model" project:"true"`
	AllowedModels   []string `json:"allowed_models" envconfig:"GEMINI_ALLOWED_MODELS" valid:"model"` // empty: all
	SystemPrompt    string   `json:"system_prompt,omitempty" envconfig:"GEMINI_SYSTEM_PROMPT"`
	Temperature     *float64 `json:"temperature,omitempty" envconfig:"GEMINI_TEMPERATURE" valid:"0..2"`
	MaxOutputTokens int      `json:"max_output_tokens,omitempty" envconfig:"GEMINI_MAX_OUTPUT_TOKENS" valid:"0..1000000"` // 0: the model's own

	LogConsultations  bool `json:"log_consultations" envconfig:"GEMINI_LOG_CONSULTATIONS" project:"true"`
	DebugMode         bool `json:"debug_mode" envconfig:"GEMINI_DEBUG" project:"true"`
	IncludeHistory    bool `json:"include_history" envconfig:"GEMINI_INCLUDE_HISTORY" project:"true"`
	MaxHistoryEntries int  `json:"max_history_entries" envconfig:"GEMINI_MAX_HISTORY" valid:"0..1000" project:"true"`

	Sensitivity           string        `json:"sensitivity" envconfig:"GEMINI_SENSITIVITY" valid:"low|normal|high|any" project:"true"`
	UncertaintyThresholds Thresholds    `json:"uncertainty_thresholds" project:"true"`
	ExtraPatterns         ExtraPatterns `json:"extra_patterns,omitzero" project:"true"`
	ExcludePatterns       Patterns      `json:"exclude_patterns,omitempty" project:"true"`

	ImageTool  bool   `json:"image_tool" envconfig:"GEMINI_IMAGE_TOOL"`
	ImageModel string `json:"image_model" envconfig:"GEMINI_IMAGE_MODEL" valid:"model"`
	ImageDir   string `json:"image_dir" envconfig:"GEMINI_IMAGE_DIR" valid:"path"`

	Port            int    `json:"port" envconfig:"GEMINI_MCP_PORT" valid:"0..65535"`
	Host            string `json:"host" envconfig:"GEMINI_MCP_HOST"`
	AuthSecretKey   string `json:"-" envconfig:"GEMINI_AUTH_SECRET_KEY" valid:"secret"`
	ContainerPolicy string `json:"container_policy" envconfig:"GEMINI_CONTAINER_POLICY" valid:"auto|refuse|allow"`
	StateDir        string `json:"state_dir" envconfig:"GEMINI_STATE_DIR" valid:"path"`
	Prewarm         bool   `json:"prewarm" envconfig:"GEMINI_PREWARM"`

	Report
}

// Report says how the settings came about.
type Report struct {
	UserDir string   `json:"user_dir"`          // the user's settings folder; "" if there is no home
	Files   []string `json:"files,omitempty"`   // the files that were loaded
	Remarks []string `json:"remarks,omitempty"` // keys that were ignored or unknown

	// The project's file turned enabled or auto_consult off, which nothing overrides.
	ProjectDisabled bool `json:"project_disabled,omitempty"`
	ProjectAutoOff  bool `json:"project_auto_off,omitempty"`
}

// Thresholds says which kinds of sign the detector looks for.
type Thresholds struct {
	UncertaintyPatterns bool `json:"uncertainty_patterns"`
	ComplexDecisions    bool `json:"complex_decisions"`
	CriticalOperations  bool `json:"critical_operations"`
}

// ExtraPatterns are the user's own signs of each kind.
type ExtraPatterns struct {
	UncertaintyPatterns Patterns `json:"uncertainty_patterns"`
	ComplexDecisions    Patterns `json:"complex_decisions"`
	CriticalOperations  Patterns `json:"critical_operations"`
	Complaints          Patterns `json:"complaints"` // looked for in the user's prompts
}

// Moments are the occasions for an automatic consultation. Empty means none.
type Moments []string

// Patterns are valid regular expressions. Those of several files add up.
type Patterns []string

// Duration is a length of time whose JSON form is seconds.
type Duration struct{ time.Duration }

// MarshalJSON implements json.Marshaler.
func (d Duration) MarshalJSON() ([]byte, error) { return json.Marshal(d.Seconds()) }

// alwaysOn accepts any value and stays true: Gemini's confinement has no off switch.
type alwaysOn bool

func defaults() Settings {
	return Settings{
		Enabled:               true,
		AutoConsult:           true,
		CLICommand:            "gemini",
		Engine:                "auto",
		MaxAPICalls:           30,
		ReviewVerify:          true,
		AutoMoments:           Moments{"doubt", "stuck", "plan"},
		AutoEvidence:          "changes",
		Timeout:               Duration{200 * time.Second},
		AutoTimeout:           Duration{60 * time.Second},
		AutoCooldown:          Duration{120 * time.Second},
		AutoPerHour:           10,
		RateLimitDelay:        Duration{2 * time.Second},
		Explore:               true,
		SandboxMode:           true,
		Model:                 "flash",
		LogConsultations:      true,
		IncludeHistory:        true,
		MaxHistoryEntries:     10,
		Sensitivity:           "normal",
		UncertaintyThresholds: Thresholds{true, true, true},
		ImageModel:            "gemini-nano-banana-2.1",
		Port:                  8006,
		Host:                  "127.0.0.1",
		ContainerPolicy:       "auto",
	}
}
