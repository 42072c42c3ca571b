package consult

import (
	"cmp"
	"context"
	"encoding/json"
	"path"
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/consult/llm"
	"github.com/geminiconsult/gemini-consult/internal/config"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// maxCacheTTL guards against a typing mistake, since Google bills a cache by the hour.
const maxCacheTTL = 7 * 24 * time.Hour

// A Duration is a time as a caller wrote it: seconds, or with a unit, as in "30m".
type Duration string

// UnmarshalJSON takes a number as well as a string.
func (d *Duration) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(d)) != nil {
		*d = Duration(data)
	}
	return nil
}

// setCache names the thread's cache in the spec, if the request makes a cache or may reuse one.
func (s *Service) setCache(ctx context.Context, c *consultation) error {
	r := c.request
	ttl, ok := config.ParseDuration(cmp.Or(string(r.CacheTTL), "0"))
	switch {
	case !ok || ttl != 0 && (ttl < time.Second || ttl > maxCacheTTL):
		return fault.Invalid("give seconds, or a time such as 30m, 2h or 1d",
			"cache_ttl must be from 1s to %v, and is %.100q", maxCacheTTL, r.CacheTTL)
	case r.Thread != "":
		thread := s.cachePath(ctx, r.Thread)
		if cacher, ok := s.options.Direct.(llm.Cacher); ttl > 0 || ok && cacher.Caches(thread) {
			c.spec.CacheThread, c.spec.CacheTTL = thread, ttl
		}
	case ttl > 0:
		return fault.Invalid("name a thread, and ask the later questions in it", "cache_ttl needs a thread")
	}
	return nil
}

// cachePath names a thread of the caller's or, if thread is "", all of the project's.
func (s *Service) cachePath(ctx context.Context, thread string) string {
	project := text.Hash(s.options.Store.Path())
	if thread == "" {
		return project
	}
	return path.Join(project, text.Hash(Owner(ctx)+"\x00"+strings.TrimSpace(thread)))
}

// DeleteCaches deletes what cache_ttl left at the API for a thread or, if thread is "", for the whole project.
func (s *Service) DeleteCaches(ctx context.Context, thread string) error {
	if cacher, ok := s.options.Direct.(llm.Cacher); ok {
		return cacher.DeleteCaches(ctx, s.cachePath(ctx, thread))
	}
	return nil
}
