package gemini

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

// ListModels returns the models that Google lists for an API key. The request uses no quota, so it also serves to
// check a key: a refusal is of kind "bad_credential". It goes where the key would be sent if it were the credential.
func ListModels(ctx context.Context, environ Environ, key string) (models []string, _ error) {
	s, err := environ.readSetup()
	if err != nil {
		return nil, err
	}
	connection, err := s.route(Credential{Kind: KindAPIKey, Source: s.source("GEMINI_API_KEY"), APIKey: key}).connect()
	if err != nil {
		return nil, err
	}
	defer connection.pool.CloseIdleConnections()
	var list struct {
		Models []struct {
			Name                       string
			SupportedGenerationMethods []string
		}
	}
	// One page holds more models than Google has.
	err = connection.Fetch(ctx, http.MethodGet, "models?pageSize=1000", nil, &list)
	for _, model := range list.Models {
		if slices.Contains(model.SupportedGenerationMethods, "generateContent") {
			models = append(models, strings.TrimPrefix(model.Name, "models/"))
		}
	}
	return models, err
}

// keyLine matches an assignment of the key as parseVariables reads it, up to any comment. Its group is all before
// the value.
var keyLine = regexp.MustCompile(`((?:^|[\r\n])[ \t]*(?:export +)?GEMINI_API_KEY[ \t]*(?:=|: ?))` +
	`(?:[ \t]*"[^"\r\n]*"|[ \t]*'[^'\r\n]*'|[^#\r\n]*[^#\s])?`)

// sharedLine matches the key's name before a second assignment on its line, or inside another variable's quotes.
// Replacing that line would lose the other variable.
var sharedLine = regexp.MustCompile(`(?m)^[^#\n]*(?:GEMINI_API_KEY *=[^#\r\n]*[ ;]\w+=|` +
	`\w=(?:"[^"]*|'[^']*)\nGEMINI_API_KEY)`)

// StoreKey writes an API key to ~/.gemini/.env, and returns that file's path. The key must need no quoting. The rest
// of the file keeps its bytes, and the file becomes readable only by its owner.
func StoreKey(environ Environ, key string) (path string, _ error) {
	if path = environ.cliFile(".env"); path == "" {
		return "", errors.New("there is no home folder")
	}
	saved, err := paths.ReadIfThere(path)
	if err != nil {
		return "", err
	}
	content, newline := string(text.ToUTF8(saved)), "\n"
	if strings.Contains(content, "\r\n") {
		newline = "\r\n"
	}
	if sharedLine.MatchString(content) {
		return "", fmt.Errorf("in %s, GEMINI_API_KEY shares its line with another variable", path)
	}
	if !keyLine.MatchString(content) {
		if content != "" && !strings.HasSuffix(content, "\n") {
			content += newline
		}
		content += "GEMINI_API_KEY=" + newline
	}
	content = keyLine.ReplaceAllString(content, "${1}"+key)
	edited, err := text.EncodeLike(saved, content)
	if err != nil || strings.Contains(content, "\x00") || parseVariables(content)["GEMINI_API_KEY"] != key {
		return "", fmt.Errorf("%s is not plain text in UTF-8, or in UTF-16 with a byte order mark", path)
	}
	return path, paths.Replace(path, edited, 0o600)
}
