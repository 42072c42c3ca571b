package git

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// Scratch is a temporary repository with nothing checked out. The attributes in its commits therefore do not apply,
// and fetching into it leaves the user's clone unchanged.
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

// Borrow lets s read the objects of the clone at dir, without copying them. It reports false, and changes nothing,
// unless that clone has the given commits and all their files.
func (s *Scratch) Borrow(ctx context.Context, dir string, commits ...string) bool {
	args := append([]string{"rev-list", "--objects", "--no-walk", "--quiet", "--missing=error"}, commits...)
	if _, err := Run(ctx, dir, append(args, "--")...); err != nil {
		return false
	}
	objects, err := gitFile(ctx, dir, "objects")
	alternates := filepath.Join(s.Dir, ".git", "objects", "info", "alternates")
	return err == nil && os.WriteFile(alternates, []byte(objects+"\n"), 0o600) == nil
}

// Fetch downloads the commits, without their history, over HTTP. The
// authorization header, if any, stays off the command line and off the disk.
func (s *Scratch) Fetch(ctx context.Context, url, authorization string, commits ...string) error {
	// Redirects are refused, because git would send the header to the new address too.
	args := []string{
		"-c", "credential.helper=", "-c", "http.followRedirects=false",
		"fetch", "--quiet", "--depth=1", "--no-tags", "--end-of-options", url,
	}
	// ssh is allowed because the user's insteadOf setting may rewrite the URL.
	git := runner{dir: s.Dir, env: networkEnvironment("https:http:ssh")}
	if authorization != "" {
		// GIT_CONFIG_PARAMETERS is the only variable for settings that git 2.30 reads. It is quoted as for a shell.
		// The first, empty value removes any header of the user's, because GitHub refuses a request with two.
		escape := strings.NewReplacer("'", `'\''`).Replace
		git.env = append(git.env,
			fmt.Sprintf("GIT_CONFIG_PARAMETERS='http.%[1]s.extraHeader=' 'http.%[1]s.extraHeader=Authorization: %s'",
				escape(url), escape(authorization)))
	}
	_, err := git.run(ctx, nil, append(args, commits...)...)
	return err
}
