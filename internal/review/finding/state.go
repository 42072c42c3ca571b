package finding

import (
	"encoding/json"
	"slices"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A State is what a review stores for the next review of the same work.
type State struct {
	Reviewed []string `json:"reviewed"` // a fingerprint for each file of the change
	Records  []Record `json:"records"`  // in the order of [Settle]
	Summary  string   `json:"summary"`
	Model    string   `json:"model"`
	// Undismissed lists the ids of local findings whose dismissal was taken back.
	Undismissed []string `json:"undismissed,omitempty"`
}

// A Record is a finding with its status. Its path is relative to the project's root.
type Record struct {
	Finding
	Status Status `json:"status"`
	// Pending is true until a second call has checked the finding against the code as it is.
	Pending bool `json:"pending,omitempty"`
	// Confirmed is true once a second call has confirmed the finding. It can then no longer be refuted.
	Confirmed bool `json:"confirmed,omitempty"`
	// Proof is the code that a verdict gave as the fix. It is nil once that code is gone.
	Proof *Proof `json:"proof,omitempty"`
	// Of is the id of the finding that a duplicate was merged into.
	Of string `json:"of,omitempty"`
	// Key identifies the secret that a finding of a secret is about. If Key is empty, ID is used instead.
	Key string `json:"key,omitempty"`
	// Content is a digest of the finding's file, by which a renamed file is recognised.
	Content string `json:"content,omitempty"`

	// The remaining fields are not stored, and last for one review.

	// Replies are people's comments about the finding on a pull request.
	Replies []Reply `json:"-"`
	// Resolved is true if someone dismissed the finding, or resolved its thread, when it no longer counted.
	Resolved  bool `json:"-"`
	Carried   bool `json:"-"` // it comes from an earlier review
	InNewFile bool `json:"-"` // the change creates its file
	Moved     bool `json:"-"` // its quoted code has left its file, and the change adds that code to another file
	Hidden    bool `json:"-"` // a file rule now hides its file, so its quote may not be sent
	// Repeats is the id of the earlier finding that the model says this one repeats. It may also be "new" or empty.
	Repeats string `json:"-"`

	floor Severity // the severity at which an earlier review confirmed it
}

// A Proof is the part of a change that fixes a finding.
type Proof struct {
	Path string `json:"path"`
	// Lines are changed lines, each starting with + or -. There are none if the fix was to revert the file.
	Lines []string `json:"lines,omitempty"`
}

// A Reply is one person's answer to a finding.
type Reply struct {
	Author, Body string
	Maintainer   bool // the author has write access
}

// Find returns the record with an id, or nil.
func (s State) Find(id string) *Record { return find(s.Records, id) }

func find(records []Record, id string) *Record {
	for i := range records {
		if records[i].ID == id {
			return &records[i]
		}
	}
	return nil
}

// Dismiss records that a person with write access has explicitly dismissed a finding, if the state has it.
func (s *State) Dismiss(id, reason string) {
	if r := s.Find(id); r != nil {
		r.apply(dismissed, reason)
	}
}

// Undismiss takes back the dismissal of a finding, if there is one.
func (s *State) Undismiss(id string) {
	if r := s.Find(id); r != nil && r.apply(undismissed, "") {
		// The finding needs a check only if its code changed while it was dismissed.
		r.Pending = r.Outdated
	}
}

// Smaller returns a state that takes less space, and false if there is nothing left to drop.
//
// Repeated calls first drop the findings' bodies and suggestions, then the fingerprints, and only then records. Without
// fingerprints the whole change is reviewed again, so a dropped finding can be found again. A dropped dismissal cannot
// be recovered, so dismissed records are dropped last.
func (s State) Smaller() (State, bool) {
	s.Records, s.Summary = slices.Clone(s.Records), text.Clip(s.Summary, 1000)
	worded := len(s.Records)
	for worded > 0 && s.Records[worded-1].Body == "" {
		worded--
	}
	switch {
	case worded > 0:
		for i := worded * 3 / 4; i < len(s.Records); i++ {
			s.Records[i].Body, s.Records[i].Suggestion, s.Records[i].Replaces = "", "", false
		}
	case len(s.Reviewed) > 0:
		s.Reviewed = nil
	case len(s.Records) > 0:
		slices.SortStableFunc(s.Records, func(a, b Record) int { return a.Status.order() - b.Status.order() })
		s.Records = s.Records[:len(s.Records)*9/10]
	default:
		return s, false
	}
	return s, true
}

// UnmarshalJSON drops the records that have an unknown severity or status, as an edited or imported state may. If
// anything is lost, the fingerprints are dropped too, so that the next review cannot pass without a call.
func (s *State) UnmarshalJSON(data []byte) error {
	type plain State
	err := json.Unmarshal(data, (*plain)(s))
	stored := len(s.Records)
	s.Records = slices.DeleteFunc(s.Records, func(r Record) bool {
		return r.Severity.Order() < 0 || r.Status.order() < 0
	})
	if err != nil || len(s.Records) < stored {
		s.Reviewed = nil
	}
	return err
}
