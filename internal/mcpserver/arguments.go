package mcpserver

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

// decode reads a tool's arguments. It refuses unknown ones, so that a misspelt one is noticed.
func decode(raw []byte, args any, declaration mcp.Tool) error {
	if len(bytes.TrimSpace(raw)) == 0 {
		return nil
	}
	// JavaScript leaves half of a surrogate pair when it cuts a string, so invalid text is allowed.
	err := json.Unmarshal(raw, args, jsontext.AllowInvalidUTF8(true), json.RejectUnknownMembers(true),
		json.WithUnmarshalers(json.JoinUnmarshalers(json.UnmarshalFunc(lenientBool), json.UnmarshalFunc(lenientList))))
	if err == nil {
		return nil
	}
	hint := declaration.Name + " takes no arguments"
	if names := slices.Sorted(maps.Keys(declaration.InputSchema.Properties)); len(names) > 0 {
		hint = declaration.Name + " takes a JSON object with: " + strings.Join(names, ", ")
	}
	wrong, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		// The message leaves out the path to the fault, which is as long as the nesting is deep.
		if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
			err = fmt.Errorf("%w, at byte %d", syntax.Err, syntax.ByteOffset)
		}
		return fault.Invalid(hint, "the arguments are not valid JSON: %v", err)
	}
	name := strings.TrimPrefix(string(wrong.JSONPointer), "/")
	if errors.Is(err, json.ErrUnknownName) {
		return fault.Invalid(hint, "there is no argument %.100q", name)
	}
	kinds := map[reflect.Kind]string{
		reflect.String: "a string", reflect.Bool: "true or false", reflect.Slice: "a list of strings",
		reflect.Struct: "an object",
	}
	wanted := wrong.GoType
	if wanted.Kind() == reflect.Pointer {
		wanted = wanted.Elem()
	}
	return fault.Invalid(hint, "%s must be %s", cmp.Or(name, "the arguments"), cmp.Or(kinds[wanted.Kind()], "a number"))
}

// lenientBool also takes "true" and "false": some clients and models write every argument as a string.
func lenientBool(data []byte, value *bool) error {
	if string(data) == "null" {
		return nil
	}
	parsed, err := strconv.ParseBool(strings.Trim(string(data), `" `))
	*value = parsed
	return err
}

// lenientList also takes a string that holds a list, or that is the list's one item.
func lenientList(data []byte, list *[]string) error {
	var written string
	if json.Unmarshal(data, &written) != nil {
		return json.Unmarshal(data, list, jsontext.AllowInvalidUTF8(true))
	}
	if written != "" && json.Unmarshal([]byte(written), list) != nil {
		*list = []string{written}
	}
	return nil
}
