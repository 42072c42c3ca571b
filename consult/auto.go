package consult

import "context"

// AutoConsult reports whether automatic consultations are on. The project's
// "off" beats the toggle, which beats the other settings.
func (s *Service) AutoConsult(ctx context.Context) (bool, error) {
	if s.options.projectSaysOff() {
		return false, nil
	}
	toggle, err := s.options.Store.Toggle(ctx)
	if toggle == nil {
		// A toggle that cannot be read may be off.
		return s.options.AutoConsult && err == nil, err
	}
	return *toggle, nil
}

func (s Settings) projectSaysOff() bool { return s.ProjectAutoOff || s.ProjectDisabled }

// A Toggle is the state of automatic consultation after a change.
type Toggle struct {
	Status      string   `json:"status"`
	AutoConsult bool     `json:"auto_consult"`
	Notes       []string `json:"notes,omitempty"`
}

// SetAutoConsult turns automatic consultations on or off for the project, in
// every process. A nil enable flips them.
func (s *Service) SetAutoConsult(ctx context.Context, enable *bool) (Toggle, error) {
	toggle := Toggle{Status: "success"}
	var err error
	switch {
	case s.options.projectSaysOff() && (enable == nil || *enable):
		toggle.Notes = append(toggle.Notes, "This project's gemini-config.json turns automatic consultations off, and only that file can turn them on.")
	case enable == nil:
		toggle.AutoConsult, err = s.options.Store.FlipToggle(ctx, s.options.AutoConsult)
	default:
		toggle.AutoConsult, err = *enable, s.options.Store.SetToggle(ctx, *enable)
	}
	if toggle.AutoConsult && s.options.Disabled {
		toggle.Notes = append(toggle.Notes, "None will run while enabled (GEMINI_ENABLED) is false.")
	}
	return toggle, err
}
