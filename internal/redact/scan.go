package redact

import "strings"

// maxWindows bounds what one search covers. Some regexps look to the end of
// their input for each match, which would be quadratic on a whole text.
const maxWindows = 6

// maxFiltered is how many secrets a rule finds in one text before its further
// matches count without the costly test for a false alarm.
const maxFiltered = 200

// A search is one rule's progress through one text.
type search struct {
	*rule
	text    string
	pending span // neighbouring windows, joined and not yet searched
	done    int  // where the last search or read ended
	noRun   int  // no run starts between the last window's start and here
	found   []secret
}

// scan returns what the rules find in text, in no order, overlaps included.
func (set *ruleSet) scan(text string) []secret {
	var searches []*search
	place := make([]uint16, len(set.rules)) // in searches, from 1
	set.keywords.each(text, func(rule int, keyword span) {
		if place[rule] == 0 {
			searches = append(searches, &search{rule: set.rules[rule], text: text})
			place[rule] = uint16(len(searches))
		}
		searches[place[rule]-1].visit(keyword)
	})
	var found []secret
	for _, s := range searches {
		s.flush()
		found = append(found, s.found...)
	}
	return found
}

func (s *search) visit(keyword span) {
	if s.Regex == "" && keyword.start < s.done {
		return
	}
	if s.readAll != nil {
		for _, where := range s.readAll(s.text) {
			s.found = append(s.found, secret{where, s.ID, s.rank})
		}
		s.done = len(s.text)
		return
	}
	if s.read != nil {
		if where, ok := s.read(s.text, keyword); ok {
			s.found = append(s.found, secret{where, s.ID, s.rank})
			s.done = where.end
		}
		return
	}
	if s.gate != nil && !s.gate(s.text, keyword) {
		return
	}
	shape := s.shape()
	if shape.anywhere {
		s.addEveryRun(shape)
		return
	}
	// One byte more on each side shows \b and $ the truth.
	window := s.clip(keyword.end-shape.lead-1, keyword.start+shape.length+1)
	if s.nextRun(&shape.run, window) {
		s.add(window)
	}
}

func (s *search) addEveryRun(shape *shape) {
	for s.noRun < len(s.text) && s.nextRun(&shape.run, span{0, len(s.text)}) {
		s.add(s.clip(s.noRun-shape.length-1, s.noRun+2*shape.length+1))
		s.noRun += shape.length
	}
	s.noRun = len(s.text)
}

// nextRun reports whether window holds a run, and moves noRun up to it.
func (s *search) nextRun(r *run, window span) bool {
	from := max(window.start, s.noRun)
	if from > window.end {
		return false
	}
	i := r.index(s.text[from:window.end])
	if i < 0 {
		s.noRun = max(from, window.end-r.length)
		return false
	}
	s.noRun = from + i
	return true
}

func (s *search) clip(start, end int) span { return span{max(0, start), min(len(s.text), end)} }

func (s *search) add(window span) {
	if window.start > s.pending.end || s.pending.end-s.pending.start > maxWindows*s.shape().length {
		s.flush()
	}
	switch {
	case window.end <= s.done:
	case s.pending == span{}:
		s.pending = window
	default:
		s.pending.end = max(s.pending.end, window.end)
	}
}

// flush runs the regexp over the pending region.
func (s *search) flush() {
	region := s.pending
	if region == (span{}) {
		return
	}
	if s.shape().length >= reach {
		// Take in the rest of a long token, and the delimiter that ends it.
		region.end = min(len(s.text), skip(s.text, region.end, len(s.text), isToken)+len(`\"`))
	}
	s.pending, s.done = span{}, region.end
	if !s.shape().literalsIn(region.in(s.text)) {
		return
	}
	for _, groups := range s.pattern().FindAllStringSubmatchIndex(region.in(s.text), -1) {
		group := s.secretGroup(groups)
		match := span{region.start + groups[0], region.start + groups[1]}
		where := span{region.start + groups[2*group], region.start + groups[2*group+1]}
		where.start = skip(s.text, where.start, where.end-where.start, isSpace)
		where.end = where.start + len(strings.TrimRight(where.in(s.text), "\r\n"))
		if where.start >= where.end || s.excuse != nil && s.excuse(where.in(s.text)) {
			continue
		}
		if len(s.found) >= maxFiltered || !falseAlarm(s.filters, s.text, match, where) {
			s.found = append(s.found, secret{where, s.ID, s.rank})
		}
	}
}

// secretGroup returns the group that the rule names, else the first that
// could hold the secret, else the whole match. Some rules have a group, named
// or too short, for a mere part of theirs.
func (r *rule) secretGroup(groups []int) int {
	if r.SecretGroup > 0 {
		return r.SecretGroup
	}
	for group, name := range r.pattern().SubexpNames() {
		if group > 0 && name == "" && groups[2*group+1]-groups[2*group] >= max(1, min(r.shape().run.length, minLiteral)) {
			return group
		}
	}
	return 0
}
