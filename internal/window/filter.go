package window

import (
	"bytes"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/geminiconsult/gemini-consult/internal/git"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

var (
	encryptingTool = text.Regexp(`(?i)crypt|cipher|secret|sops|strongbox|vault|openssl|gpg|pgp|(^|[^a-z])(r?age(box|nix)?|enc|seal|ejson)([^a-z]|$)`)
	armouredText   = text.Regexp(`^[A-Za-z0-9+/=\r\n]{24,}$|^\$ANSIBLE_VAULT|^-----BEGIN [A-Z ]*(MESSAGE|ENCRYPTED FILE)|ENC\[`)
	outputsPointer = text.Regexp(`/cells/\d+/outputs$|^/metadata/widgets$`)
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
		if encryptingTool().MatchString(filepath.Base(word)) {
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
	return !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 || armouredText().Match(data)
}

// committed is a source whose notebooks lack their outputs if a git filter
// handles them, since stripping those is what such filters are for.
type committed struct {
	source
	view *view
}

func (c committed) read(ctx context.Context, names []string, limit int, each func(string, []byte, error)) {
	c.source.read(ctx, names, limit, func(name string, data []byte, err error) {
		if err == nil && text.IsNotebook(name) {
			data, err = c.notebook(ctx, name, data)
		}
		each(name, data, err)
	})
}

func (c committed) notebook(ctx context.Context, name string, data []byte) ([]byte, error) {
	file := c.view.path(name)
	top, ok := git.TopLevel(filepath.Dir(file))
	if !ok {
		return data, nil
	}
	below, _ := within(top, file)
	filters, err := c.view.filters(ctx, top, []string{below})
	if err != nil {
		return nil, err
	}
	if len(filters) == 0 {
		return data, nil
	}
	if data, err = emptyOutputs(text.ToUTF8(data)); err != nil {
		return nil, refused(name, "is not valid JSON, so the outputs that git leaves out cannot be told from the rest", "repair the notebook")
	}
	return data, nil
}

// emptyOutputs leaves a notebook valid, and keeps its line numbers.
func emptyOutputs(notebook []byte) ([]byte, error) {
	decoder := jsontext.NewDecoder(bytes.NewReader(notebook), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	var out []byte
	copied := 0
	for first := true; first || decoder.StackDepth() > 0; first = false {
		token, err := decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		if token.Kind() != '"' || !outputsPointer().MatchString(string(decoder.StackPointer())) {
			continue
		}
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, err
		}
		end := int(decoder.InputOffset())
		out = append(out, notebook[copied:end-len(value)]...)
		out = append(out, "["+strings.Repeat("\n", bytes.Count(value, []byte("\n")))+"]"...)
		copied = end
	}
	return append(out, notebook[copied:]...), nil
}
