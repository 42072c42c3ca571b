package window

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/access"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/source"
)

// rangeSuffix also matches how other tools write lines, as in a.go:3:5 and
// a.go#L3, so that the error can say how to write them here.
var rangeSuffix = regexp.MustCompile(`^(.+?)(?::(\d{1,9})(-(\d{0,9}))?|:\d+[-:,]\d+[-:,\d]*|#L\d[-L\d]*)$`)

// A span is a range of lines. A zero last means the end of the file.
type span struct{ first, last int }

// A selection is what one entry of Attach's list stands for.
type selection struct {
	view         *view
	from         string // where a relative entry starts
	label        string // of the file or folder, as Gemini and the caller see it
	name, target string // before and after following symlinks
	isDir        bool
	glob         string // below the folder; empty for all of it
	lines        span   // zero for the whole file
}

// choose reads spec as a path, else as path:lines, else as a glob. The order
// keeps a file such as app/[id]/page.tsx reachable by its name.
func (f finder) choose(ctx context.Context, spec string) (selection, error) {
	if strings.TrimSpace(spec) == "" {
		return selection{}, source.Invalid("", "is not a path",
			"leave the empty entry out of the list of files")
	}
	s, err := f.locate(ctx, spec)
	if err == nil {
		return s, nil
	}
	if m := rangeSuffix.FindStringSubmatch(spec); m != nil {
		return f.chooseLines(ctx, spec, m)
	}
	if !strings.ContainsAny(spec, "*?[{") {
		return s, err
	}
	dir, glob := filepath.Dir(spec), filepath.Base(spec)
	for ; ; dir, glob = filepath.Dir(dir), filepath.Base(dir)+"/"+glob {
		base, baseErr := f.locate(ctx, dir)
		switch {
		case baseErr == nil && base.isDir && strings.ContainsAny(glob, "*?[{"):
			base.glob = glob
			return base, source.Relabel(validGlob(glob), spec)
		case baseErr == nil || filepath.Dir(dir) == dir:
			return s, err
		case !fault.Is(baseErr, fault.NotFound) && !strings.ContainsAny(dir, "*?[{"):
			return s, baseErr
		}
	}
}

func (f finder) chooseLines(ctx context.Context, spec string, m []string) (selection, error) {
	s, err := f.locate(ctx, m[1])
	if err != nil {
		return s, err
	}
	// The pattern admits only numbers that fit, and an absent one is zero.
	s.lines.first, _ = strconv.Atoi(m[2])
	s.lines.last, _ = strconv.Atoi(m[4])
	if m[3] == "" {
		s.lines.last = s.lines.first
	}
	if s.lines.first < 1 || m[4] != "" && s.lines.last < s.lines.first {
		return s, source.Invalid(spec, "is not a range of lines",
			"write PATH:FIRST-LAST, counting from 1, as in main.go:10-40")
	}
	if s.isDir || source.IsImage(s.target) {
		return s, source.Invalid(spec, "gives lines of something that is not a text file",
			"leave the range out")
	}
	return s, nil
}

func validGlob(glob string) error {
	if !doublestar.ValidatePattern(glob) {
		return source.Invalid(glob, "is not a valid glob",
			"close each [ and {, or escape it with a backslash")
	}
	return nil
}

// A finder finds the files that entries name.
type finder struct {
	*Window
	dir      string // that relative paths start from; "" for the root
	anywhere bool   // files outside the root and the window's Folders may be named
}

// locate finds a file or folder.
func (f finder) locate(ctx context.Context, file string) (s selection, err error) {
	s.view = f.view(f.root, access.Named)
	// The folder's symlinks are resolved first, so that ".." means what it does to the shell.
	s.from = cmp.Or(paths.Real(f.dir), f.dir, f.root)
	full := paths.From(s.from, file)
	s.name, err = s.view.name(full)
	s.label = s.name
	if err != nil {
		s.label = filepath.ToSlash(filepath.Clean(file))
		if !filepath.IsAbs(file) {
			s.label, _ = paths.Within(f.root, full)
		}
		s.view, s.name, err = f.findOutside(full)
	}
	if err == nil {
		s.target, s.isDir, err = s.view.resolve(ctx, s.name)
	}
	return s, source.Relabel(err, file)
}

// member returns the label of a name if the selected folder and glob cover it.
func (s selection) member(name string) (label string, ok bool) {
	below := name
	if s.target != "." {
		below = strings.TrimPrefix(name, s.target+"/")
	}
	return path.Join(s.label, below), s.glob == "" || matchGlob(s.glob, below)
}

// matchGlob reports whether a valid glob matches name or a folder that holds it.
func matchGlob(glob, name string) bool {
	for ; name != "."; name = path.Dir(name) {
		if doublestar.MatchUnvalidated(glob, name) {
			return true
		}
	}
	return false
}

// of returns the lines that the span covers. A span may end after the file's last line.
func (s span) of(doc *document) (first int, lines []string, err error) {
	first, last := max(s.first, 1), doc.total
	if s.last > 0 {
		last = min(s.last, last)
	}
	if first > max(last, 1) {
		return 0, nil, source.Invalid(doc.label,
			fmt.Sprintf("has no lines in that range; its last line is %d", doc.total),
			"give a range within the file")
	}
	return first, doc.lines[first-1 : last], nil
}
