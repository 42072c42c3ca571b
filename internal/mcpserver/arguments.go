package mcpserver

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/geminiconsult/gemini-consult/consult/fault"
)

// tolerant lets half of a surrogate pair pass, which JavaScript makes by cutting a string.
func tolerant() json.Options { return jsontext.AllowInvalidUTF8(true) }

// decode refuses an argument that it does not know: a misspelt one would be dropped in silence.
func decode(raw []byte, args any, declaration mcp.Tool) *fault.Error {
	if len(bytes.TrimSpace(raw)) == 0 {
		return nil
	}
	err := json.Unmarshal(raw, args, tolerant(), json.RejectUnknownMembers(true))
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

// Lighten takes the arguments out of a large tool call, and keeps them for its
// handler. mcp-go reads each message some twenty times over, which for a
// megabyte takes longer than all the rest of a consultation.
func (s *Server) Lighten(message []byte) ([]byte, error) {
	if len(message) < smallMessage {
		return message, nil
	}
	var call struct {
		Method mcp.MCPMethod `json:"method"`
		Params struct {
			Arguments jsontext.Value `json:"arguments"`
			Rest      jsontext.Value `json:",embed"`
		} `json:"params"`
		Rest jsontext.Value `json:",embed"`
	}
	if err := json.Unmarshal(message, &call, tolerant()); err != nil || call.Method != mcp.MethodToolsCall {
		return message, err
	}
	ticket := `{"` + rand.Text() + `":0}`
	s.aside.Store(ticket, []byte(call.Params.Arguments))
	// A call that mcp-go refuses never reaches a handler.
	time.AfterFunc(time.Minute, func() { s.aside.Delete(ticket) })
	call.Params.Arguments = jsontext.Value(ticket)
	light, err := json.Marshal(call, tolerant())
	return append(light, '\n'), err
}

// arguments returns a call's arguments, wherever they are.
func (s *Server) arguments(request mcp.CallToolRequest) []byte {
	if whole, ok := s.aside.LoadAndDelete(string(request.Params.RawArguments)); ok {
		return whole.([]byte)
	}
	return request.Params.RawArguments
}
