package finding

import (
	"encoding/json"
	"slices"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

// A State is what a review leaves for the next review of the same work.
type State struct {
	Reviewed []string `json:"reviewed"` // a fingerprint for each file that was reviewed in full
	Records  []Record `json:"records"`  // the most important first
	Summary  string   `json:"summary"`
	Model    string   `json:"model"`
}

// A Record is a finding and what has become of it. Its path starts at the project's root.
type Record struct {
	Finding
	Status Status `json:"status"`
	// Pending is true until a second call has checked the finding against the code as it is.
	Pending   bool `json:"pending,omitempty"`
	Confirmed bool `json:"confirmed,omitempty"`
	// OpenIn is the fingerprint of its file's change when the finding was last open.
	OpenIn string `json:"open_in,omitempty"`
	// Replies are what people have said of it on a pull request.
	Replies []Reply `json:"-"`

	Carried bool   `json:"-"` // it comes from an earlier review
	Repeats string `json:"-"` // as in a claim
}

// A Reply is one person's answer to a finding.
type Reply struct {
	Author, Body string
	Maintainer   bool // the author has write access
}

// A Status says what has become of a finding. Only an open one can fail a review.
type Status string

// The statuses.
const (
	Open      Status = "open"
	Refuted   Status = "refuted"
	Older     Status = "older"
	Dismissed Status = "dismissed"
	Fixed     Status = "fixed"
)

// Statuses lists the most important first.
func Statuses() []Status { return []Status{Open, Dismissed, Older, Refuted, Fixed} }

// Find returns the record with an id, or nil.
func (s State) Find(id string) *Record {
	if i := slices.IndexFunc(s.Records, func(r Record) bool { return r.ID == id }); i >= 0 {
		return &s.Records[i]
	}
	return nil
}

// Dismiss records that a person with write access has explicitly dismissed a finding. If the state has no record
// with that id, as when the summary that held it was deleted, it gains one. For that, f needs at least its id, path,
// quote, severity and rule.
func (s *State) Dismiss(f Finding, reason string) {
	if s.Find(f.ID) == nil {
		s.Records = append(s.Records, Record{Finding: f})
	}
	r := s.Find(f.ID)
	r.Status, r.Reason = Dismissed, reason
}

// Undismiss takes back the dismissal of a finding, if there is one.
func (s *State) Undismiss(id string) {
	if r := s.Find(id); r != nil && r.Status == Dismissed {
		r.Status, r.Reason = Open, ""
	}
}

// Smaller returns a state that takes less space, or false if none does. It first
// gives up wording, then what saves calls, and only then the least of the findings.
func (s State) Smaller() (State, bool) {
	const shortText = 300
	s.Records = slices.Clone(s.Records)
	isLong := func(r Record) bool { return len(r.Body)+len(r.Suggestion) > 2*shortText }
	firstWithoutBody := len(s.Records)
	for firstWithoutBody > 0 && s.Records[firstWithoutBody-1].Body == "" {
		firstWithoutBody--
	}
	switch {
	case slices.ContainsFunc(s.Records, isLong) || len(s.Summary) > 2*shortText:
		s.Summary = text.Clip(s.Summary, shortText)
		for i := range s.Records {
			s.Records[i].Body, s.Records[i].Suggestion = text.Clip(s.Records[i].Body, shortText), ""
		}
	case firstWithoutBody > 0:
		for i := firstWithoutBody * 3 / 4; i < len(s.Records); i++ {
			s.Records[i].Body, s.Records[i].Suggestion = "", ""
		}
	case len(s.Reviewed) > 0:
		s.Reviewed = nil
	case len(s.Records) > 0:
		s.Records = s.Records[:len(s.Records)*3/4]
	default:
		return s, false
	}
	return s, true
}

// UnmarshalJSON leaves out the records that this version cannot show, as an edited or imported state may hold them.
func (s *State) UnmarshalJSON(data []byte) error {
	type plain State
	err := json.Unmarshal(data, (*plain)(s))
	s.Records = slices.DeleteFunc(s.Records, func(r Record) bool { return r.Severity.Order() < 0 || !slices.Contains(Statuses(), r.Status) })
	return err
}
