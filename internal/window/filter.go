package window

import (
	"bytes"
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/internal/git"
)

var (
	encryptingTool = regexp.MustCompile(`(?i)crypt|cipher|secret|sops|strongbox|vault|openssl|gpg|pgp|(^|[^a-z])(r?age(box|nix)?|enc|seal|ejson)([^a-z]|$)`)
	armouredText   = regexp.MustCompile(`^[A-Za-z0-9+/=\r\n]{24,}$|^\$ANSIBLE_VAULT|^-----BEGIN [A-Z ]*(MESSAGE|ENCRYPTED FILE)|ENC\[`)
)

// filters groups those of names, which are relative to top, that git passes
// through a filter. It leaves out the filters that only store large files.
func (v *view) filters(ctx context.Context, top string, names []string) (map[string][]string, error) {
	// A pull request's files come as they were committed.
	if v.window.rules != nil || !git.IsTop(top) {
		return nil, nil
	}
	byName, err := git.Filters(ctx, top, names)
	filters := map[string][]string{}
	for name, filter := range byName {
		if filter != "lfs" && filter != "annex" {
			filters[filter] = append(filters[filter], name)
		}
	}
	return filters, err
}

// encrypts tells, without running a filter, whether it encrypts: by its name, by
// its command, or by what it has made of the first few files.
func encrypts(ctx context.Context, top, filter string) bool {
	// These fail if the filter is not set up, or has no files yet.
	command, _ := git.Run(ctx, top, "config", "--get", "filter."+filter+".clean")
	process, _ := git.Run(ctx, top, "config", "--get", "filter."+filter+".process")
	for _, word := range strings.Fields(filter + " " + string(command) + string(process)) {
		if encryptingTool.MatchString(filepath.Base(word)) {
			return true
		}
	}
	out, _ := git.Run(ctx, top, "ls-files", "-z", "--", ":(attr:filter="+filter+")")
	names := git.Fields(out)
	return slices.ContainsFunc(names[:min(len(names), 3)], func(name string) bool {
		working, err := readOne(ctx, folder(top), name, maxFileBytes)
		if err != nil || looksEncrypted(working) {
			return false
		}
		stored, _ := git.Run(ctx, top, "cat-file", "blob", ":0:"+name)
		return looksEncrypted(stored)
	})
}

func looksEncrypted(data []byte) bool {
	return !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 || armouredText.Match(data)
}
