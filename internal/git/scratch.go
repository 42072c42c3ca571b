package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Scratch is a temporary repository with nothing checked out. Commits read
// there bring no attributes or settings into force, and fetching into it leaves
// the user's clone as it was.
type Scratch struct{ Dir string }

// NewScratch makes an empty repository. The caller must Close it.
func NewScratch(ctx context.Context) (*Scratch, error) {
	dir, err := os.MkdirTemp("", "gemini-consult-repo-")
	if err != nil {
		return nil, err
	}
	s := &Scratch{dir}
	if _, err := Run(ctx, dir, "init", "--quiet", "--template="); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close removes the repository.
func (s *Scratch) Close() { os.RemoveAll(s.Dir) }

// Borrow makes the commits readable from the clone at dir, without copying. It
// reports false, and changes nothing, unless the clone has all their files.
func (s *Scratch) Borrow(ctx context.Context, dir string, commits ...string) bool {
	args := append([]string{"rev-list", "--objects", "--no-walk", "--quiet", "--missing=error"}, commits...)
	if _, err := Run(ctx, dir, append(args, "--")...); err != nil {
		return false
	}
	alternates := filepath.Join(s.Dir, ".git", "objects", "info", "alternates")
	return os.WriteFile(alternates, []byte(gitFile(dir, "objects")+"\n"), 0o600) == nil
}

// Fetch downloads the commits, without their history, over HTTP. The
// authorization header, if any, stays off the command line and off the disk.
func (s *Scratch) Fetch(ctx context.Context, url, authorization string, commits ...string) error {
	args := []string{"-c", "credential.helper=", "fetch", "--quiet", "--depth=1", "--no-tags", "--end-of-options", url}
	cmd := Command(ctx, s.Dir, append(args, commits...)...)
	cmd.Env = append(cmd.Env, "GIT_ALLOW_PROTOCOL=https:http:ssh") // ssh is for a user's insteadOf rule
	cmd.Env = append(cmd.Env, networkEnvironment()...)
	if authorization != "" {
		// Git 2.30 reads only this variable, whose settings are quoted as for a shell.
		// The empty value first drops the user's own header: GitHub refuses two.
		escape := strings.NewReplacer("'", `'\''`).Replace
		cmd.Env = append(cmd.Env,
			fmt.Sprintf("GIT_CONFIG_PARAMETERS='http.%[1]s.extraHeader=' 'http.%[1]s.extraHeader=Authorization: %s'",
				escape(url), escape(authorization)))
	}
	_, err := Output(ctx, cmd)
	return err
}
