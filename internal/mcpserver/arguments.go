package mcpserver

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

// decode reads a tool's arguments. It refuses unknown ones, so that a misspelt one is noticed.
func decode(raw []byte, args any, declaration mcp.Tool) *fault.Error {
	if len(bytes.TrimSpace(raw)) == 0 {
		return nil
	}
	// JavaScript leaves half of a surrogate pair when it cuts a string, so invalid text is allowed.
	err := json.Unmarshal(raw, args, jsontext.AllowInvalidUTF8(true), json.RejectUnknownMembers(true))
	if err == nil {
		return nil
	}
	hint := declaration.Name + " takes no arguments"
	if names := slices.Sorted(maps.Keys(declaration.InputSchema.Properties)); len(names) > 0 {
		hint = declaration.Name + " takes a JSON object with: " + strings.Join(names, ", ")
	}
	wrong, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return fault.Invalid(hint, "the arguments are not valid JSON: %s", jsonProblem(err))
	}
	name := strings.TrimPrefix(string(wrong.JSONPointer), "/")
	if errors.Is(err, json.ErrUnknownName) {
		return fault.Invalid(hint, "there is no argument %.100q", name)
	}
	kinds := map[reflect.Kind]string{reflect.String: "a string", reflect.Bool: "true or false", reflect.Slice: "a list of strings", reflect.Struct: "an object"}
	return fault.Invalid(hint, "%s must be %s", cmp.Or(name, "the arguments"), cmp.Or(kinds[wrong.GoType.Kind()], "a number"))
}

// jsonProblem leaves out the path to the fault, which is as long as the nesting is deep.
func jsonProblem(err error) string {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Sprintf("%v, at byte %d", syntax.Err, syntax.ByteOffset)
	}
	return fmt.Sprintf("%.200v", err)
}
