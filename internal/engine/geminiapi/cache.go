package geminiapi

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/text"
	"github.com/geminiconsult/gemini-consult/internal/transport"
)

const deleteTimeout = 15 * time.Second

// A record is what all processes know of one cache. Each has a file in its thread's folder, which is
// written once and needs no lock. If two processes both make a cache, both are recorded and can be deleted.
type record struct {
	Name       string    `json:"name"`
	Digest     string    `json:"digest"` // of all that the cache holds
	Credential string    `json:"credential"`
	Expires    time.Time `json:"expires"`

	file string
}

func digest(data []byte) string { return fmt.Sprintf("%.16x", sha256.Sum256(data)) }

func (e Engine) recordDir(thread string) string {
	return filepath.Join(e.Client.StateDir, "caches", filepath.FromSlash(thread))
}

// records returns the records at or below a path. It removes those that have expired.
func (e Engine) records(path string) (live []record) {
	if e.Client.StateDir == "" {
		return live
	}
	// Errors are ignored: most threads have no folder, and a record that cannot be read cannot be used.
	_ = filepath.WalkDir(e.recordDir(path), func(file string, _ fs.DirEntry, _ error) error {
		r := record{file: file}
		data, _ := os.ReadFile(file)
		_ = json.Unmarshal(data, &r)
		if time.Now().Before(r.Expires) {
			live = append(live, r)
		} else if len(data) > 0 {
			_ = os.Remove(file)
		}
		return nil
	})
	return live
}

// Caches implements [llm.Cacher].
func (e Engine) Caches(thread string) bool {
	return slices.ContainsFunc(e.records(thread), func(r record) bool {
		connection, err := e.connect()
		return err == nil && r.Credential == connection.Fingerprint()
	})
}

// DeleteCaches implements [llm.Cacher]. The record of a cache that could not be deleted is kept for another try.
func (e Engine) DeleteCaches(ctx context.Context, path string) (failure error) {
	ctx, cancel := context.WithTimeout(ctx, deleteTimeout)
	defer cancel()
	for _, r := range e.records(path) {
		if err := e.deleteCache(ctx, r); err != nil {
			failure = fmt.Errorf("the cached files could not be deleted, so Google keeps them until %s: %w",
				r.Expires.Local().Format(time.DateTime), err)
		}
	}
	return failure
}

// deleteCache deletes a cache at the API, and then the file of its record.
func (e Engine) deleteCache(ctx context.Context, r record) error {
	connection, err := e.connect()
	if err != nil {
		return err
	}
	if r.Credential != connection.Fingerprint() {
		return fault.New(fault.BadCredential, "they were cached under another credential",
			"clear the thread again with that credential")
	}
	if err := connection.Fetch(ctx, http.MethodDelete, r.Name, nil, &struct{}{}); err != nil && !isCacheGone(err) {
		return err
	}
	return os.RemoveAll(r.file)
}

// isCacheGone matches the message, because Google reports a missing cache as a 400, a 403 or a 404.
func isCacheGone(err error) bool {
	return text.Mentions(err.Error(), "cachedcontent", "cached content", "cache content") &&
		text.Mentions(err.Error(), "not found", "expired", "invalid resource state")
}

// recordPrefix is how the paths of this chat's records start. A cache belongs to one
// credential and one model. It also holds the tools, so a search has its own.
func (c *conversation) recordPrefix() string {
	key := digest(fmt.Append(nil, c.connection.Fingerprint(), c.model, c.spec.Search))
	return filepath.Join(c.engine.recordDir(c.spec.CacheThread), key)
}

// useCache sets c.cache to a cache that holds exactly the files, the system prompt and the tools.
// It deletes a cache that holds anything else, and makes a new one only if the spec has a CacheTTL.
func (c *conversation) useCache(ctx context.Context, files []gemini.Part) error {
	if len(files) == 0 {
		return errors.New("no files are attached")
	}
	wanted := cachedContent{prompt: c.prompt(gemini.UserContent(files...))}
	content, err := text.CompactJSON(wanted)
	if err != nil {
		return err
	}
	for _, old := range c.engine.records(c.spec.CacheThread) {
		switch {
		case !strings.HasPrefix(old.file, c.recordPrefix()):
			continue
		case old.Digest == digest(content):
			c.cache = old
			return nil
		case c.spec.CacheTTL == 0:
			c.session.Note("The thread's files or tools have changed, so its cache is no longer used. " +
				"Give cache_ttl to make a new one.")
		}
		if err := c.engine.deleteCache(ctx, old); err != nil {
			c.session.Note("The thread's old cache could not be deleted, and expires at %s: %v",
				old.Expires.Local().Format(time.DateTime), err)
		}
	}
	if c.spec.CacheTTL == 0 {
		return nil
	}
	return c.createCache(ctx, wanted, digest(content))
}

func (c *conversation) createCache(ctx context.Context, wanted cachedContent, contentDigest string) error {
	if c.engine.Client.StateDir == "" {
		return errors.New("there is no state folder in which to keep track of a cache")
	}
	if err := os.MkdirAll(c.engine.recordDir(c.spec.CacheThread), 0o700); err != nil {
		return err
	}
	wanted.Model = c.connection.FullName(c.connection.ModelPath(c.model))
	wanted.TTL, wanted.DisplayName = fmt.Sprintf("%.0fs", c.spec.CacheTTL.Seconds()), "gemini-consult"
	// useCache has already encoded wanted without an error.
	body, _ := text.CompactJSON(wanted)
	c.session.Status("Caching the files")
	var made struct{ Name string }
	if err := c.connection.Fetch(ctx, http.MethodPost, "cachedContents", body, &made); err != nil {
		if refusal, ok := errors.AsType[transport.APIError](err); ok {
			// Our summary is left out, because it would call a model that has no caches unknown.
			return refusal
		}
		return err
	}
	if made.Name == "" {
		return errors.New("the API named no cache")
	}
	file := c.recordPrefix() + digest([]byte(made.Name))
	r := record{made.Name, contentDigest, c.connection.Fingerprint(), time.Now().Add(c.spec.CacheTTL), file}
	data, _ := json.Marshal(r)
	if err := os.WriteFile(file, data, 0o600); err != nil {
		// Without a record, clearing the thread would leave the files at Google.
		return errors.Join(err, c.engine.deleteCache(ctx, r))
	}
	c.cache = r
	return nil
}
