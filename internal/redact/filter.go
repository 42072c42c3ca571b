package redact

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/vm"
)

// lineContext is how much of a match's line a filter sees on each side.
const lineContext = 200

// A filter is one of betterleaks' expressions that are true of a false alarm,
// compiled at first use.
type filter func() *vm.Program

// filterInput is what an expression can read.
type filterInput struct {
	Finding struct {
		Secret    string `expr:"secret"`
		Match     string `expr:"match"`
		Line      string `expr:"line"`
		Text      string `expr:"fragment_raw"`
		Start     int    `expr:"match_start_idx"`
		End       int    `expr:"match_end_idx"`
		LineStart int    `expr:"match_line_start_idx"`
		LineEnd   int    `expr:"match_line_end_idx"`
	} `expr:"finding"`
	Attributes struct {
		Path string `expr:"path"` // always empty
	} `expr:"attributes"`
}

func falseAlarm(filters []filter, text string, match, secret span) bool {
	if len(filters) == 0 {
		return false
	}
	if strings.HasSuffix(text[:secret.start], " h1:") { // a checksum in go.sum, after a module named like a credential
		return true
	}
	inLine := func(c byte) bool { return c != '\n' && c != '\r' }
	var in filterInput
	f := &in.Finding
	f.Text, f.Start, f.End = text, match.start, match.end
	f.Secret, f.Match = secret.in(text), strings.Trim(match.in(text), "\n")
	f.LineStart = skipBack(text, match.start, lineContext, inLine)
	f.LineEnd = skip(text, match.end, lineContext, inLine)
	f.Line = text[f.LineStart:skip(text, secret.end, lineContext, inLine)]
	return slices.ContainsFunc(filters, func(program filter) bool {
		verdict, err := expr.Run(program(), &in)
		return err == nil && verdict == true // in doubt it is a secret
	})
}

func newFilter(source string) filter {
	return sync.OnceValue(func() *vm.Program {
		program, err := expr.Compile(source, expr.Env(&filterInput{}), expr.Patch(patcher{}),
			unary("entropy", entropy),
			// betterleaks asks a language model's tokenizer whether a value is
			// words. That is too costly to load, and wordy excuses fewer values.
			unary("failsTokenEfficiency", wordy),
			unary("tokenRatio", func(s string) float64 {
				if wordy(s) {
					return 4 // bytes in a token of English
				}
				return 1
			}),
			withList("matchesAny", func(s string, l *list) bool { return l.pattern().MatchString(s) }),
			withList("findMatch", func(s string, l *list) string { return l.pattern().FindString(s) }),
			withList("containsAny", func(s string, l *list) bool {
				s = strings.ToLower(s)
				return slices.ContainsFunc(l.lowered(), func(term string) bool { return strings.Contains(s, term) })
			}))
		if err != nil {
			panic(fmt.Errorf("embedded filter: %w", err))
		}
		return program
	})
}

func unary[T any](name string, f func(string) T) expr.Option {
	return expr.Function(name, func(args ...any) (any, error) { return f(args[0].(string)), nil }, f)
}

func withList[T any](name string, f func(string, *list) T) expr.Option {
	return expr.Function(name, func(args ...any) (any, error) { return f(args[0].(string), args[1].(*list)), nil }, f)
}

// A list is the constant second argument of a filter's function.
type list struct {
	pattern func() *regexp.Regexp
	lowered func() []string
}

func newList(nodes ...ast.Node) ast.Node {
	var items []string
	for _, node := range nodes {
		items = append(items, node.(*ast.StringNode).Value)
	}
	return &ast.ConstantNode{Value: &list{
		pattern: sync.OnceValue(func() *regexp.Regexp {
			return regexp.MustCompile("(?:" + strings.Join(items, ")|(?:") + ")")
		}),
		lowered: sync.OnceValue(func() []string {
			return strings.Split(strings.ToLower(strings.Join(items, "\n")), "\n")
		}),
	}}
}

// patcher fits an expression to the functions above.
type patcher struct{}

func (patcher) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.ArrayNode:
		ast.Patch(node, newList(n.Nodes...))
	case *ast.VariableDeclaratorNode:
		if n.Name == "level" || n.Name == "_" { // a finding's confidence, which we do not use
			ast.Patch(node, n.Expr)
		}
	case *ast.CallNode:
		if member, ok := n.Callee.(*ast.MemberNode); ok { // filter.f is f
			n.Callee = &ast.IdentifierNode{Value: member.Property.(*ast.StringNode).Value}
		}
		if n.Callee.String() == "findMatch" {
			n.Arguments[1] = newList(n.Arguments[1])
		}
	}
}
