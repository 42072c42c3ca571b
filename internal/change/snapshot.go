package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/access"
	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// These limit what is copied into a Snapshot, and what EditsSince reads from any one commit.
const (
	maxCopy   = 1 << 20 // bytes of one file
	maxCopied = 8 << 20 // bytes of all files
	maxCopies = 1000    // files
)

// A Version is one state of a file. The zero value is an unknown state: that of a file that is binary, too large,
// unreadable or hidden.
type Version struct {
	Known, Exists bool
	Text          string // not redacted
}

// A Snapshot is the state of a working tree: a commit, and copies of the files that differ from it.
// It ignores generated files, and writes nothing to the repository. Its fields are exported so that it can be stored.
type Snapshot struct {
	Root, Head string
	Time       time.Time
	Dirty      map[string]Version // the files that differ from Head
	LastMove   []git.Move         // the newest entry of HEAD's reflog, if it has one
	Stashes    []git.Move         // the newest few stashes

	modified map[string]time.Time // when each dirty file was last written; it is not stored
}

// TakeSnapshot records the files below root, which must be in a git repository. It copies no file that the rules
// hide, because a snapshot may be stored, and the rule may be gone by the time that the copy is used.
func TakeSnapshot(ctx context.Context, root string, rules *access.Rules) (*Snapshot, error) {
	// The clock that sets files' modification times can be 10 ms behind time.Now.
	began := time.Now().Add(-10 * time.Millisecond)
	head, err := git.Head(ctx, root)
	if err != nil {
		return nil, err
	}
	names, err := git.Dirty(ctx, root)
	if err != nil {
		return nil, err
	}
	s := &Snapshot{
		Root: root, Head: head, Time: began, Dirty: map[string]Version{}, modified: map[string]time.Time{},
		LastMove: git.Reflog(ctx, root, "HEAD", 1), Stashes: git.Reflog(ctx, root, "refs/stash", 3),
	}
	for _, name := range slices.DeleteFunc(names, IsGenerated) {
		info, err := os.Lstat(filepath.Join(root, name))
		s.Dirty[name] = Version{Known: errors.Is(err, fs.ErrNotExist)}
		if err == nil && info.Mode().IsRegular() {
			s.modified[name] = info.ModTime()
		}
	}
	// If not all files fit, the newest are copied, because they are the likeliest to be worked on.
	names = slices.SortedFunc(maps.Keys(s.modified), func(a, b string) int {
		return s.modified[b].Compare(s.modified[a])
	})
	names = names[:min(len(names), maxCopies)]
	hidden, err := rules.Hidden(ctx, names)
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return hidden[name] != nil })
	maps.Copy(s.Dirty, readVersions(ctx, source.Folder(root), names))
	// Reflog and readVersions report no errors, so their results may be incomplete if ctx has ended.
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return s, nil
}

// readVersions reads files in order. It leaves out those that are binary, unreadable or over the limits.
func readVersions(ctx context.Context, from source.Source, names []string) map[string]Version {
	versions, space := map[string]Version{}, maxCopied
	for _, name := range names[:min(len(names), maxCopies)] {
		data, err := from.Read(ctx, name, min(maxCopy, space))
		space -= len(data)
		if err == nil {
			// Decoding keeps a conversion of line endings from counting as an edit.
			data, err = source.Decode(name, data)
		}
		if err == nil {
			versions[name] = Version{true, true, string(data)}
		}
	}
	return versions
}

// committed returns the versions of files in a revision. They are all unknown if the revision does not exist.
func committed(ctx context.Context, root, rev string, names []string) map[string]Version {
	tree := &source.Revision{Dir: root, Rev: rev, Only: names}
	defer tree.Close()
	versions := map[string]Version{}
	var present []string
	for _, name := range names {
		has, err := tree.Has(ctx, name)
		if err != nil {
			break
		}
		if has {
			present = append(present, name)
		}
		versions[name] = Version{Known: !has}
	}
	maps.Copy(versions, readVersions(ctx, tree, present))
	return versions
}

// versions returns the state in which the snapshot found each file.
func (s *Snapshot) versions(ctx context.Context, names []string) map[string]Version {
	versions := committed(ctx, s.Root, s.Head, slices.DeleteFunc(slices.Clone(names), s.isDirty))
	maps.Copy(versions, s.Dirty)
	return versions
}

func (s *Snapshot) isDirty(name string) bool {
	_, dirty := s.Dirty[name]
	return dirty
}

// An Edit is a change to one file that was written between two snapshots.
type Edit struct {
	Root, Path    string
	From          string // the commit that was checked out before it
	Before, After Version
}

// EditsSince returns what was written since an earlier snapshot, whether or not it was committed. The time between the
// two snapshots is called a turn, because it is usually one turn of a coding agent.
//
// A change that a git command made is not an edit:
//
//   - A file that a checkout, pull, rebase, reset, merge or stash pop changed is compared with the version that
//     arrived. If the file also had uncommitted work before, the two cannot be told apart, so it is left out.
//     If the turn had committed a change to the file before git changed it, that change is a separate edit.
//   - A file is left out if it has regained work from before the turn, as withoutRestored explains.
//   - A file that seems new but was last written before the turn is left out, unless it was renamed. Such a file is
//     not new: git has only stopped ignoring it.
//   - While a rebase or a cherry-pick is stopped at a conflict, there are no edits.
//
// A worktree that was created since the earlier snapshot is compared with the commit that it was created at.
// Any other root has no edits, since its earlier state is not known.
func (s *Snapshot) EditsSince(ctx context.Context, start *Snapshot) ([]Edit, error) {
	moves := git.Reflog(ctx, s.Root, "HEAD", 500)
	if start.Root != s.Root {
		if len(moves) == 0 || moves[len(moves)-1].Time < start.Time.Unix() {
			return nil, nil
		}
		start = &Snapshot{Root: s.Root, Head: moves[len(moves)-1].Commit}
	}
	// Keep only the moves of HEAD that happened during the turn.
	if len(start.LastMove) > 0 {
		moves = moves[:max(slices.Index(moves, start.LastMove[0]), 0)]
	}
	names, err := s.touchedSince(ctx, start)
	if err != nil || len(names) == 0 || git.IsReplaying(s.Root) {
		return nil, err
	}
	old, after := start.versions(ctx, names), s.versions(ctx, names)
	// before is what each file is compared with. It starts as old, and takes on each version that git brings in.
	before := maps.Clone(old)
	var edits []Edit
	addEdit := func(name string, to Version) {
		if from := before[name]; from.Known && to.Known && to != from && to != old[name] {
			edits = append(edits, Edit{s.Root, name, start.Head, from, to})
		}
	}
	for _, commits := range s.arrivals(ctx, start, moves) {
		changed, err := git.Changed(ctx, s.Root, commits)
		if err != nil {
			return nil, err
		}
		from, to, _ := strings.Cut(commits, "..")
		arrived := committed(ctx, s.Root, strings.TrimPrefix(to, "."), changed)
		// If the range starts at a commit that the turn made, record that commit's work before it is replaced.
		if slices.ContainsFunc(moves, func(m git.Move) bool { return m.Commit == from && isCommit(m) }) {
			own := committed(ctx, s.Root, from, changed)
			for _, name := range names {
				// If the version that arrived is the earlier one, git has undone the turn's commit.
				if arrived[name] != before[name] {
					addEdit(name, own[name])
				}
			}
		}
		maps.Copy(before, arrived)
		names = slices.DeleteFunc(names, func(name string) bool {
			return start.isDirty(name) && slices.Contains(changed, name)
		})
	}
	for _, name := range names {
		written, dirty := s.modified[name]
		wasIgnored := dirty && !before[name].Exists && written.Before(start.Time) &&
			!slices.Contains(slices.Collect(maps.Values(before)), after[name])
		if !wasIgnored {
			addEdit(name, after[name])
		}
	}
	edits = start.withoutRestored(ctx, edits, start.Head, "")
	for _, stash := range start.Stashes {
		edits = start.withoutRestored(ctx, edits, stash.Commit, stash.Commit+"^")
		// The third parent of a stash holds its untracked files.
		edits = start.withoutRestored(ctx, edits, stash.Commit+"^3", "")
	}
	// If ctx has ended, some versions were not read, and someone else's change could look like an edit.
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return edits, nil
}

// withoutRestored removes the edits that bring back work that the revision rev held before the turn. Git does not
// record `git stash apply`, and its reflog does not tell a soft reset from a hard one, so this is guessed from the
// content. Removing an edit by mistake only sends less. An edit brings back work in two cases:
//
//   - The file ends up exactly as it is in rev.
//   - The file had no uncommitted work in s, and gains every line of rev's version that it lacked.
//
// For a stash, base is the commit that the stash was made on. Its lines are not counted, because they are not the
// stashed work, and later commits may have deleted them.
func (s *Snapshot) withoutRestored(ctx context.Context, edits []Edit, rev, base string) []Edit {
	names := text.Each(edits, func(e Edit) string { return e.Path })
	held, inBase := committed(ctx, s.Root, rev, names), map[string]Version{}
	if base != "" {
		inBase = committed(ctx, s.Root, base, names)
	}
	return slices.DeleteFunc(edits, func(e Edit) bool {
		work := held[e.Path]
		missing := without(strings.Split(work.Text, "\n"), e.Before.Text+"\n"+inBase[e.Path].Text)
		return work.Exists && work == e.After ||
			!s.isDirty(e.Path) && len(missing) > 0 && len(without(missing, e.After.Text)) == 0
	})
}

// without removes from lines those that are empty or occur in content.
func without(lines []string, content string) []string {
	has := map[string]bool{"": true}
	for line := range strings.SplitSeq(content, "\n") {
		has[line] = true
	}
	return slices.DeleteFunc(lines, func(line string) bool { return has[line] })
}

// touchedSince lists the files that may differ between two snapshots, except generated ones.
func (s *Snapshot) touchedSince(ctx context.Context, start *Snapshot) (names []string, err error) {
	if start.Head != s.Head {
		names, err = git.Changed(ctx, s.Root, start.Head+".."+s.Head)
	}
	names = slices.AppendSeq(slices.AppendSeq(names, maps.Keys(start.Dirty)), maps.Keys(s.Dirty))
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool {
		return IsGenerated(name) || start.isDirty(name) && s.isDirty(name) && start.Dirty[name] == s.Dirty[name]
	}), err
}

// arrivals returns the ranges of commits that git has brought into the working tree since start, oldest first.
// Every move of HEAD counts, except a plain commit. Moves in a row count as one, because a rebase takes commits
// away and then puts them back.
func (s *Snapshot) arrivals(ctx context.Context, start *Snapshot, moves []git.Move) (ranges []string) {
	from, at := start.Head, start.Head
	for _, move := range slices.Backward(moves) {
		if isCommit(move) {
			if from != at {
				ranges = append(ranges, from+".."+at)
			}
			from = move.Commit
		}
		at = move.Commit
	}
	if from != s.Head {
		ranges = append(ranges, from+".."+s.Head)
	}
	// The newest stash is gone, so it may have been popped.
	if len(start.Stashes) > 0 && !slices.Contains(s.Stashes, start.Stashes[0]) {
		ranges = append(ranges, fmt.Sprintf("%s^..%[1]s", start.Stashes[0].Commit))
	}
	// A merge that is not yet committed has changed files without moving HEAD.
	if _, err := git.Commit(ctx, s.Root, "MERGE_HEAD"); err == nil {
		ranges = append(ranges, s.Head+"...MERGE_HEAD")
	}
	return ranges
}

// isCommit reports whether a move of HEAD is a plain commit.
func isCommit(move git.Move) bool {
	return strings.HasPrefix(move.Message, "commit") && !strings.HasPrefix(move.Message, "commit (merge)")
}

// Edited returns the change that a series of edits made below root. Successive edits of a file become one diff.
// If someone else changed the file between two of them, it is listed twice, so that their work is left out.
func Edited(ctx context.Context, root string, edits []Edit) (*Change, error) {
	c, runs := &Change{Root: root, To: git.WorkTree}, map[string][]Edit{}
	for _, e := range edits {
		if e.Root != root {
			continue
		}
		c.From = cmp.Or(c.From, e.From)
		if run := runs[e.Path]; len(run) > 0 && run[len(run)-1].After == e.Before {
			run[len(run)-1].After = e.After
		} else {
			runs[e.Path] = append(run, e)
		}
	}
	files := map[string]string{}
	for name, run := range runs {
		for i, e := range run {
			for side, version := range map[string]Version{"before": e.Before, "after": e.After} {
				if version.Exists {
					files[fmt.Sprintf("%s/%02d/%s", side, i, name)] = version.Text
				}
			}
		}
	}
	var err error
	c.files, err = compare(ctx, files)
	for _, f := range c.files {
		// Remove the "before/00/" or "after/00/" that was added above.
		for _, name := range []*string{&f.Path, &f.OldPath} {
			*name = strings.SplitN(*name, "/", 3)[2]
		}
		// `rm -r` can delete a file together with the uncommitted rule that hid it. Nothing then shows whether the
		// file may be sent, so the lines of a deleted file are left out.
		if f.Removed {
			f.Hunks = nil
		}
	}
	return c, err
}
