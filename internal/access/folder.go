package access

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const maxRuleBytes = 16 << 20

// A folder is what applies to the files in one folder.
type folder struct {
	lists  []*patternList // its own and those of the folders above
	top    string         // of the nearest repository, or ""
	inMain string         // its copy in the main checkout, if it is in a linked worktree
	err    error          // a file of rules that may cover it cannot be read
}

// sharedRules are the rules that apply in every folder.
type sharedRules struct {
	home        string
	claude      []claudeSettings
	ignoreFiles []string // absolute, or relative to an anchor
	anchors     []string // the folders that relative patterns start from
	lists       []*patternList
}

// readShared reads the user's own rules, and Claude Code's settings in the folders that the user works in.
func (r *Rules) readShared(ctx context.Context) (*sharedRules, error) {
	s := &sharedRules{anchors: r.anchors(), home: paths.Home()}
	var err error
	if s.claude, err = r.readClaudeSettings(ctx, userClaudeFiles(), s.anchors...); err != nil {
		return nil, err
	}
	if s.ignoreFiles, err = r.userIgnoreFiles(ctx); err != nil {
		return nil, err
	}
	for _, dir := range s.anchors {
		ignored, err := r.readIgnoreFiles(ctx, dir, s.ignoreFiles)
		if err != nil {
			return nil, err
		}
		s.lists = append(s.lists, ignored...)
	}
	s.lists = append(s.lists, claudeLists(s.claude, nil, s.anchors)...)
	return s, nil
}

// anchors returns the folders that the user works in, the tops of their repositories, and the copies of both in
// the main checkout.
func (r *Rules) anchors() []string {
	anchors := text.AppendNew([]string{r.scope.Root}, r.top)
	if r.base != nil {
		// The other folders may hold the pull request's own files of rules.
		return anchors
	}
	for _, dir := range append([]string{r.scope.Root}, r.scope.Origins...) {
		anchors = text.AppendNew(anchors, dir)
		if top, ok := git.TopLevel(dir); ok && dir != "" {
			anchors = text.AppendNew(anchors, top, git.InMainWorktree(top, dir), git.MainWorktree(top))
		}
	}
	return anchors
}

// folder returns what applies in dir: the rules of its parent, and its own.
func (r *Rules) folder(ctx context.Context, dir string) *folder {
	if known := r.folders[dir]; known != nil {
		return known
	}
	isTop, main := r.base == nil && git.IsTop(dir), dir
	if isTop || dir == r.top && r.base != nil {
		main = git.MainWorktree(dir)
	}
	f := folder{lists: r.shared.lists}
	if parent := filepath.Dir(dir); parent != dir {
		f = *r.folder(ctx, parent)
	}
	if main != dir && paths.Holds(main, dir) && f.err == nil {
		// The main checkout may ignore the folder that holds its worktrees. So its own rules, and those above it,
		// apply only through the copy of each file. The rules of the folders in between apply directly.
		f.lists = slices.Concat(r.shared.lists, f.lists[len(r.folder(ctx, main).lists):])
	}
	if isTop && !paths.Holds(dir, main) {
		f.inMain = main
	} else if f.inMain != "" {
		f.inMain = filepath.Join(f.inMain, filepath.Base(dir))
	}
	if isTop {
		f.top = dir
	}
	if f.err == nil {
		var own []*patternList
		own, f.err = r.readFolder(ctx, dir)
		f.lists = append(slices.Clip(f.lists), own...)
	}
	r.folders[dir] = &f
	return &f
}

// readFolder reads the files of rules in one folder.
func (r *Rules) readFolder(ctx context.Context, dir string) ([]*patternList, error) {
	optOut, err := r.readOptOut(ctx, dir)
	if err != nil {
		return nil, err
	}
	ignoreFiles, err := r.customIgnoreFiles(ctx, dir)
	if err != nil {
		return nil, err
	}
	ignoreFiles = append(ignoreFiles, geminiIgnore, aiExclude)
	var claude []claudeSettings
	// The settings of the anchors and of the home folder are already among the shared rules.
	if !slices.Contains(r.shared.anchors, dir) && dir != r.shared.home {
		if claude, err = r.readClaudeSettings(ctx, nil, dir); err != nil {
			return nil, err
		}
	}
	// The shared rules' relative patterns also start from each repository inside the project or beside it.
	if git.IsTop(dir) && !paths.Holds(dir, r.top) {
		claude, ignoreFiles = append(claude, r.shared.claude...), append(ignoreFiles, r.shared.ignoreFiles...)
	}
	ignored, err := r.readIgnoreFiles(ctx, dir, ignoreFiles)
	return slices.Concat(optOut, ignored, claudeLists(claude, r.shared.claude, []string{dir})), err
}

// readOptOut returns a list that covers all of dir if its gemini-config.json forbids the scope's use.
func (r *Rules) readOptOut(ctx context.Context, dir string) ([]*patternList, error) {
	file := filepath.Join(dir, config.FileName)
	data, found, err := r.read(ctx, file)
	if !found {
		return nil, err
	}
	settings, err := config.LimitsIn(file, data)
	setting := ""
	switch use := r.scope.Use; {
	case !settings.Enabled.Value:
		setting = `"enabled": false`
	case !settings.Explore.Value && use >= Explored:
		setting = `"explore": false`
	case !settings.AutoConsult.Value && use >= Automatic:
		setting = `"auto_consult": false`
	case settings.AutoEvidence.Value == "reply" && use >= Evidence:
		setting = `"auto_evidence": "reply"`
	default:
		return nil, err
	}
	list := newList("is in a folder turned off by "+file, "to send it, remove "+setting+" from that file")
	list.add(pattern{}, dir, "")
	return []*patternList{list}, err
}

// read returns the text of a file of rules, from the base revision if there is one.
func (r *Rules) read(ctx context.Context, file string) (content []byte, found bool, err error) {
	if r.base == nil || !paths.Holds(r.top, file) {
		content, found, err = readFromDisk(file)
	} else {
		name, _ := paths.Within(r.top, file)
		if found, err = r.base.Has(ctx, name); !found {
			return nil, false, err
		}
		if name, _, err = r.base.Resolve(ctx, name); err == nil {
			content, err = r.base.Read(ctx, name, maxRuleBytes)
		}
	}
	if found && err == nil {
		content, err = source.Decode(file, content)
	}
	return content, found && err == nil, err
}

func readFromDisk(file string) (data []byte, found bool, err error) {
	info, err := os.Lstat(file)
	if errors.Is(err, fs.ErrPermission) && paths.Exists(filepath.Dir(file)) {
		return nil, true, source.Unreadable(file, err)
	}
	// Claude Code's sandbox mounts /dev/null over settings files that do not exist.
	if err != nil || info.Mode()&fs.ModeCharDevice != 0 {
		return nil, false, nil
	}
	data, err = source.ReadFile(file, maxRuleBytes)
	return data, true, err
}
