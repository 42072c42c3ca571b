package geminiapi

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/rogpeppe/go-internal/lockedfile"
	"google.golang.org/genai"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const deleteTimeout = 15 * time.Second

// A record is what all processes know of one cache. There is a file for each thread, model and credential.
type record struct {
	Name       string    `json:"name"`
	Digest     string    `json:"digest"` // of all that the cache holds
	Credential string    `json:"credential"`
	Expires    time.Time `json:"expires"`
}

// parseRecord returns the zero record for a cache that has expired, and for a file that is empty or damaged.
func parseRecord(data []byte) (r record) {
	if json.Unmarshal(data, &r) != nil || time.Now().After(r.Expires) {
		return record{}
	}
	return r
}

func digest(data []byte) string { return fmt.Sprintf("%.16x", sha256.Sum256(data)) }

func (e Engine) recordDir(thread string) string {
	return filepath.Join(e.Client.StateDir, "caches", filepath.FromSlash(thread))
}

// records returns the live records at or below a path, by file, and removes the others.
func (e Engine) records(path string) map[string]record {
	live := map[string]record{}
	if e.Client.StateDir == "" {
		return live
	}
	_ = filepath.WalkDir(e.recordDir(path), func(file string, entry fs.DirEntry, err error) error { // most threads have no folder
		if err != nil || entry.IsDir() {
			return nil
		}
		data, _ := lockedfile.Read(file) // what cannot be read cannot be used
		if r := parseRecord(data); r.Name != "" {
			live[file] = r
		} else if len(data) > 0 {
			_ = os.Remove(file)
		}
		return nil
	})
	return live
}

// Caches implements [llm.Cacher].
func (e Engine) Caches(thread string) bool {
	records := e.records(thread)
	if len(records) == 0 {
		return false
	}
	connection, err := e.connect()
	for _, r := range records {
		if err == nil && r.Credential == connection.Fingerprint() {
			return true
		}
	}
	return false
}

// DeleteCaches implements [llm.Cacher]. The record of a cache that could not be deleted is kept for another try.
func (e Engine) DeleteCaches(ctx context.Context, path string) (failure error) {
	ctx, cancel := context.WithTimeout(ctx, deleteTimeout)
	defer cancel()
	for file, r := range e.records(path) {
		connection, err := e.connect()
		if err == nil {
			err = deleteCache(ctx, connection, r)
		}
		if err == nil {
			err = os.Remove(file)
		}
		if err != nil {
			failure = fmt.Errorf("the cached files could not be deleted, so Google keeps them until %s: %w", r.Expires.Local().Format(time.DateTime), err)
		}
	}
	return failure
}

func deleteCache(ctx context.Context, connection *gemini.Connection, r record) error {
	if r.Credential != connection.Fingerprint() {
		return fault.New(fault.BadCredential, "they were cached under another credential", "clear the thread again with that credential")
	}
	client, err := newClient(ctx, connection, connection)
	if err != nil {
		return err
	}
	if _, err = client.Caches.Delete(ctx, r.Name, nil); err != nil && !isCacheGone(err) {
		return explain(connection, err)
	}
	return nil
}

// isCacheGone goes by the words, since Google says it with a 400, a 403 or a 404.
func isCacheGone(err error) bool {
	message := err.Error()
	return text.Mentions(message, "cachedcontent", "cached content", "cache content") && text.Mentions(message, "not found", "expired", "invalid resource state")
}

// useCache finds or makes the cache of the files. If it cannot, they are sent as usual.
func (c *conversation) useCache(ctx context.Context, files []*genai.Part) {
	var err error
	switch {
	case len(files) == 0:
		err = errors.New("no files are attached")
	case c.engine.Client.StateDir == "":
		err = errors.New("there is no state folder in which to keep track of a cache")
	default:
		if err = os.MkdirAll(c.engine.recordDir(c.spec.CacheThread), 0o700); err != nil {
			break
		}
		var refreshErr error
		// Under the file's lock, so that two processes make one cache.
		err = lockedfile.Transform(c.recordFile(), func(data []byte) ([]byte, error) {
			var current record
			current, refreshErr = c.refresh(ctx, parseRecord(data), files)
			c.cache, c.cached = current.Name, files
			return json.Marshal(current)
		})
		err = cmp.Or(refreshErr, err)
	}
	if err != nil && c.spec.CacheTTL > 0 {
		c.session.Note("Nothing was cached for %s: %v", c.model, err)
	}
}

func (c *conversation) recordFile() string {
	// A cache holds the tools, so a search has one of its own.
	name := digest(fmt.Append(nil, c.connection.Fingerprint(), c.model, c.spec.Search))
	return filepath.Join(c.engine.recordDir(c.spec.CacheThread), name+".json")
}

// refresh returns the old record if its cache holds the files, else that of a new cache, or none.
func (c *conversation) refresh(ctx context.Context, old record, files []*genai.Part) (record, error) {
	config := c.config()
	wanted := &genai.CreateCachedContentConfig{
		Contents: []*genai.Content{genai.NewContentFromParts(files, genai.RoleUser)}, SystemInstruction: config.SystemInstruction, Tools: config.Tools,
	}
	content, err := json.Marshal(wanted)
	if err != nil {
		return record{}, err
	}
	if old.Digest == digest(content) {
		return old, nil
	}
	if old.Name != "" {
		if err := deleteCache(ctx, c.connection, old); err != nil {
			c.session.Note("The thread's old cache could not be deleted, and expires at %s: %v", old.Expires.Local().Format(time.DateTime), err)
		}
		if c.spec.CacheTTL == 0 {
			c.session.Note("The thread's files or tools have changed, so its cache is no longer used. Give cache_ttl to make a new one.")
		}
	}
	if c.spec.CacheTTL == 0 {
		return record{}, nil
	}
	client, err := newClient(ctx, c.connection, c.connection)
	if err != nil {
		return record{}, err
	}
	c.session.Emit(llm.Event{Kind: llm.StatusEvent, Text: "Caching the files"})
	wanted.TTL, wanted.DisplayName = c.spec.CacheTTL, "gemini-consult"
	made, err := client.Caches.Create(ctx, c.model, wanted)
	if refusal, ok := errors.AsType[genai.APIError](err); ok {
		// Its own words: a model without caches is no unknown model.
		return record{}, errors.New(refusal.Message)
	} else if err != nil {
		return record{}, explain(c.connection, err)
	}
	return record{made.Name, digest(content), c.connection.Fingerprint(), time.Now().Add(c.spec.CacheTTL)}, nil
}

// dropCache stops using a cache that the API no longer has.
func (c *conversation) dropCache() {
	c.cache = ""
	_ = os.Remove(c.recordFile()) // or the next question finds the same
	c.session.Note("The thread's cache was gone, so the files were sent in full.")
}
