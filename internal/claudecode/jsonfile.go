package claudecode

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/jsonc"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const space = " \t\r\n"

// A jsonFile is edited in place: what an edit does not touch keeps its order,
// layout and comments.
type jsonFile struct {
	path    string
	saved   []byte // nil if there is no such file
	root    hujson.Value
	indent  string
	newline string
	edited  bool
}

func readJSON(path string) (*jsonFile, error) {
	saved, err := readIfThere(path)
	if err != nil {
		return nil, err
	}
	f := &jsonFile{path: path, saved: saved, indent: "  ", newline: "\n"}
	data := text.ToUTF8(saved)
	if len(bytes.TrimSpace(data)) == 0 {
		data = []byte("{}\n")
	}
	if f.root, err = jsonc.Parse(data); err != nil {
		return nil, f.malformed(err)
	}
	top, ok := f.root.Value.(*hujson.Object)
	if !ok {
		return nil, f.malformed(errors.New("it is not a JSON object"))
	}
	if bytes.Contains(data, []byte("\r\n")) {
		f.newline = "\r\n"
	}
	if len(top.Members) > 0 {
		before := top.Members[0].Name.BeforeExtra
		if indent := before[len(bytes.TrimRight(before, " \t")):]; len(indent) > 0 {
			f.indent = string(indent)
		}
	}
	return f, nil
}

func readIfThere(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.BadSettings, err.Error(), "check the file's permissions")
	}
	return data, nil
}

func (f *jsonFile) malformed(cause error) error {
	return fault.New(fault.BadSettings, fmt.Sprintf("%s: %s", f.path, strings.TrimPrefix(cause.Error(), "hujson: ")), "mend that file, then try again")
}

// find returns the value under a path of keys, or nil.
func find(v *hujson.Value, keys ...string) *hujson.Value {
	for _, key := range keys {
		i := memberIndex(v, key)
		if i < 0 {
			return nil
		}
		v = &v.Value.(*hujson.Object).Members[i].Value
	}
	return v
}

// memberIndex prefers the last of repeated keys, as JavaScript does.
func memberIndex(v *hujson.Value, key string) int {
	if object, ok := v.Value.(*hujson.Object); ok {
		for i, member := range slices.Backward(object.Members) {
			if member.Name.Value.(hujson.Literal).String() == key {
				return i
			}
		}
	}
	return -1
}

// elements returns the items of the list under a path of keys, if it is one.
func elements(v *hujson.Value, keys ...string) []hujson.Value {
	if v = find(v, keys...); v != nil {
		if list, ok := v.Value.(*hujson.Array); ok {
			return list.Elements
		}
	}
	return nil
}

// decode reads a value, which may be absent. Whatever has another shape than T
// belongs to someone else, and reads as zero.
func decode[T any](v *hujson.Value) (out T) {
	if v != nil {
		plain := v.Clone()
		plain.Standardize()
		_ = json.Unmarshal(plain.Pack(), &out)
	}
	return out
}

// set puts a value under a path of keys, making the objects on the way.
func (f *jsonFile) set(value any, keys ...string) error {
	at := &f.root
	for depth, key := range keys {
		object, ok := at.Value.(*hujson.Object)
		if !ok {
			return f.malformed(fmt.Errorf("%q is not an object", strings.Join(keys[:depth], ".")))
		}
		if memberIndex(at, key) < 0 {
			object.Members = append(object.Members, hujson.ObjectMember{
				Name:  hujson.Value{BeforeExtra: f.openLine(&object.AfterExtra, depth, len(object.Members)), Value: hujson.String(key)},
				Value: hujson.Value{BeforeExtra: []byte(" "), Value: &hujson.Object{}},
			})
		}
		at = find(at, key)
	}
	return f.render(at, value, len(keys))
}

// push adds a value to the list under a path of keys, making the list if need be.
func (f *jsonFile) push(value any, keys ...string) error {
	at := find(&f.root, keys...)
	if at == nil {
		return f.set([]any{value}, keys...)
	}
	list, ok := at.Value.(*hujson.Array)
	if !ok {
		return f.malformed(fmt.Errorf("%q is not a list", strings.Join(keys, ".")))
	}
	list.Elements = append(list.Elements, hujson.Value{BeforeExtra: f.openLine(&list.AfterExtra, len(keys), len(list.Elements))})
	return f.render(&list.Elements[len(list.Elements)-1], value, len(keys)+1)
}

// openLine returns what goes before a container's new last item. A comment at
// the container's end stays beside the item that it followed.
func (f *jsonFile) openLine(end *hujson.Extra, depth, items int) hujson.Extra {
	comments := bytes.TrimRight(*end, space)
	*end = (*end)[len(comments):]
	if items == 0 {
		*end = []byte(f.newline + strings.Repeat(f.indent, depth))
	}
	return slices.Concat(comments, []byte(f.newline+strings.Repeat(f.indent, depth+1)))
}

func (f *jsonFile) render(at *hujson.Value, value any, depth int) error {
	text, err := json.MarshalIndent(value, strings.Repeat(f.indent, depth), f.indent)
	if err != nil {
		return err
	}
	parsed, err := hujson.Parse(bytes.ReplaceAll(text, []byte("\n"), []byte(f.newline)))
	at.Value, f.edited = parsed.Value, true
	return err
}

// remove takes item i out of an object or a list, keeping any comment before it.
func (f *jsonFile) remove(container *hujson.Value, i int) {
	var before hujson.Extra
	var next, end *hujson.Extra // what follows the item; the container's end
	var last *hujson.Value
	switch c := container.Value.(type) {
	case *hujson.Object:
		before, end = c.Members[i].Name.BeforeExtra, &c.AfterExtra
		c.Members = slices.Delete(c.Members, i, i+1)
		if i < len(c.Members) {
			next = &c.Members[i].Name.BeforeExtra
		} else if i > 0 {
			last = &c.Members[i-1].Value
		}
	case *hujson.Array:
		before, end = c.Elements[i].BeforeExtra, &c.AfterExtra
		c.Elements = slices.Delete(c.Elements, i, i+1)
		if i < len(c.Elements) {
			next = &c.Elements[i].BeforeExtra
		} else if i > 0 {
			last = &c.Elements[i-1]
		}
	}
	if next == nil {
		next = end
	}
	comments := bytes.TrimRight(before, space)
	if len(comments) > 0 && !bytes.HasPrefix(*next, []byte(f.newline)) {
		comments = slices.Concat(comments, []byte(f.newline))
	}
	*next = slices.Concat(comments, *next)
	if last != nil { // hujson writes a trailing comma after a last item that has this
		*end, last.AfterExtra = slices.Concat(last.AfterExtra, *end), nil
	}
	if isEmpty(container) {
		*end = nil
	}
	f.edited = true
}

// isEmpty reports whether v is an object or a list with neither items nor comments.
func isEmpty(v *hujson.Value) bool {
	if v == nil {
		return false
	}
	text := hujson.Value{Value: v.Value}.Pack()
	return (text[0] == '{' || text[0] == '[') && len(bytes.Trim(text[1:len(text)-1], space)) == 0
}
