package window

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/configfile"
	"github.com/geminiconsult/gemini-consult/internal/git"
)

// A checkout holds the rules of one working tree, or of a project that is no
// repository. It reads each rule once.
type checkout struct {
	top     string
	base    *revision // a pull request's base, read in place of the files below top
	use     configfile.Use
	folders map[string]folderRules
}

// folderRules are the rules in force inside a folder.
type folderRules struct {
	closed *refusal // for everything in it; its path is not set
	denied []denyList
}

// newCheckout reads the denials that hold throughout: those of the machine, and
// those of the folders that the user works in.
func newCheckout(ctx context.Context, top string, v *view) (*checkout, error) {
	c := &checkout{top: top, base: v.window.rules, use: v.use, folders: map[string]folderRules{}}
	all, err := c.machineSettings(ctx)
	if err != nil {
		return nil, err
	}
	anchors := []string{top}
	for _, origin := range append([]string{top}, v.origins...) {
		here, inside := c.counterpart(origin)
		for _, dir := range slices.Compact([]string{origin, here}) {
			found, err := c.claudeSettings(ctx, dir)
			if err != nil {
				return nil, err
			}
			for _, settings := range found {
				if !inside {
					settings.base = dir
				}
				if !slices.ContainsFunc(all, func(known claudeSettings) bool { return known.file == settings.file }) {
					all = append(all, settings)
				}
			}
		}
		if inside && !slices.Contains(anchors, here) {
			anchors = append(anchors, here)
		}
	}
	var everywhere folderRules
	for _, settings := range all {
		for _, anchor := range anchors {
			everywhere.denied = append(everywhere.denied, settings.from(anchor))
		}
	}
	c.folders[""] = everywhere
	return c, nil
}

// counterpart returns this checkout's copy of a folder that is in it, or in
// another worktree of its repository.
func (c *checkout) counterpart(dir string) (string, bool) {
	if top, ok := git.TopLevel(dir); ok && git.CommonDir(top) == git.CommonDir(c.top) {
		name, _ := within(top, dir)
		return filepath.Join(c.top, name), true
	}
	_, inside := within(c.top, dir)
	return dir, inside
}

// closed says why an opt-out or a denial closes the file at an absolute path, or returns nil.
func (c *checkout) closed(ctx context.Context, file string) *refusal {
	return c.folder(ctx, filepath.Dir(file)).judge(file, false)
}

func (r folderRules) judge(file string, isDir bool) *refusal {
	if r.closed != nil {
		return r.closed
	}
	file = patternPath(file)
	for _, list := range r.denied {
		if list.denies(file, isDir) {
			return refused("", "is denied to Claude Code by "+list.file, "to send it, take its Read rule out of permissions.deny in that file")
		}
	}
	return nil
}

// folder adds a folder's own rules to those of the folders above it.
func (c *checkout) folder(ctx context.Context, dir string) folderRules {
	rules, known := c.folders[dir]
	if known {
		return rules
	}
	if parent := filepath.Dir(dir); parent == dir {
		rules = c.folders[""]
	} else {
		rules = c.folder(ctx, parent)
		rules.closed = rules.judge(dir, true)
	}
	if rules.closed == nil {
		if err := c.addOwnRules(ctx, dir, &rules); err != nil {
			rules.closed = &refusal{fault.BadSettings, "", "is under a rule that cannot be read: " + err.Error(), mendRule}
		}
	}
	c.folders[dir] = rules
	return rules
}

const mendRule = "correct that file, or remove it"

func (c *checkout) addOwnRules(ctx context.Context, dir string, rules *folderRules) error {
	file := filepath.Join(dir, configfile.Name)
	data, err := c.read(ctx, file)
	var off configfile.OptOut
	if len(data) > 0 {
		err = off.Add(file, data)
	}
	if setting := off.Forbids(c.use); setting != "" {
		rules.closed = refused("", "is in a folder turned off by "+file, "to send it, remove "+setting+" from that file")
	}
	// Claude Code reads no settings above a project, and those of top are known.
	if _, inside := within(c.top, dir); err != nil || !inside || dir == c.top {
		return err
	}
	found, err := c.claudeSettings(ctx, dir)
	for _, settings := range found {
		rules.denied = append(slices.Clip(rules.denied), settings.from(dir))
	}
	return err
}

func (c *checkout) claudeSettings(ctx context.Context, dir string) (found []claudeSettings, _ error) {
	for _, name := range projectSettings {
		settings, err := c.readClaudeSettings(ctx, filepath.Join(dir, name))
		if err != nil {
			return nil, err
		}
		if len(settings.patterns) > 0 {
			found = append(found, settings)
		}
	}
	return found, nil
}

// read returns the text of a file of rules, or nil if there is none.
func (c *checkout) read(ctx context.Context, file string) ([]byte, error) {
	name, inside := within(c.top, file)
	if c.base == nil || !inside {
		return readRuleFile(file)
	}
	if entries, err := c.base.load(ctx); err != nil || entries[name].mode == "" {
		return nil, err
	}
	target, _, err := c.base.resolve(ctx, name)
	if err != nil {
		return nil, err
	}
	data, err := readOne(ctx, c.base, target, maxFileBytes)
	if err != nil {
		return nil, err
	}
	return decode(name, data)
}

func readRuleFile(file string) ([]byte, error) {
	info, err := os.Lstat(file)
	if errors.Is(err, fs.ErrPermission) {
		if _, err := os.Lstat(filepath.Dir(file)); err == nil {
			return nil, unreadable(file, fs.ErrPermission)
		}
	}
	// Claude Code's sandbox mounts /dev/null over settings files that do not exist.
	if err != nil || info.Mode()&fs.ModeCharDevice != 0 {
		return nil, nil
	}
	var buf bytes.Buffer
	if err := readRegular(&buf, os.OpenFile, file, maxFileBytes); err != nil {
		return nil, err
	}
	return decode(file, buf.Bytes())
}
