package jsonc

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/paths"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const space = " \t\r\n"

// A File is a JSON object that is edited in place: what an edit does not touch keeps its order, layout and comments.
type File struct {
	Path   string
	Saved  []byte // the file as it was read, or nil if there was none
	Root   hujson.Value
	Edited bool

	indent, newline string
}

// Open reads a file for editing. A missing file is an empty object.
func Open(path string) (*File, error) {
	saved, err := paths.ReadIfThere(path)
	if err != nil {
		return nil, err
	}
	return NewFile(path, saved)
}

// NewFile parses the content of the file at path, in any encoding that [text.ToUTF8] reads. A blank file is an empty
// object.
func NewFile(path string, saved []byte) (_ *File, err error) {
	f := &File{Path: path, Saved: saved, indent: "  ", newline: "\n"}
	data := text.ToUTF8(saved)
	if len(bytes.TrimSpace(data)) == 0 {
		data = []byte("{}\n")
	}
	if f.Root, err = Parse(data); err != nil {
		return nil, f.malformed("%v", err)
	}
	top, ok := f.Root.Value.(*hujson.Object)
	if !ok {
		return nil, f.malformed("it is not a JSON object")
	}
	if bytes.Contains(data, []byte("\r\n")) {
		f.newline = "\r\n"
	}
	if len(top.Members) > 0 {
		before := top.Members[0].Name.BeforeExtra
		f.indent = cmp.Or(string(before[len(bytes.TrimRight(before, " \t")):]), f.indent)
	}
	return f, nil
}

func (f *File) malformed(format string, args ...any) error {
	return fault.New(fault.BadSettings, f.Path+": "+fmt.Sprintf(format, args...), "fix that file, then try again")
}

// Find returns the value under a path of keys, or nil.
func Find(v *hujson.Value, keys ...string) *hujson.Value {
	for _, key := range keys {
		i := index(v, key)
		if i < 0 {
			return nil
		}
		v = &v.Value.(*hujson.Object).Members[i].Value
	}
	return v
}

// index returns the position of a key in an object, or -1. The last of repeated keys counts, as in JavaScript.
func index(v *hujson.Value, key string) int {
	if object, ok := v.Value.(*hujson.Object); ok {
		for i, member := range slices.Backward(object.Members) {
			if member.Name.Value.(hujson.Literal).String() == key {
				return i
			}
		}
	}
	return -1
}

// Elements returns the items of v, if v is a list. v may be nil.
func Elements(v *hujson.Value) []hujson.Value {
	if v != nil {
		if list, ok := v.Value.(*hujson.Array); ok {
			return list.Elements
		}
	}
	return nil
}

// Decode converts a value, which may be nil, to T. A value of another shape gives T's zero value and no error, since
// it was written by another program.
func Decode[T any](v *hujson.Value) (out T) {
	if v != nil {
		_ = Unmarshal(v.Pack(), &out)
	}
	return out
}

// Set puts a value under a path of keys, making the objects on the way.
func (f *File) Set(value any, keys ...string) error {
	at := &f.Root
	for depth, key := range keys {
		object, ok := at.Value.(*hujson.Object)
		if !ok {
			return f.malformed("%q is not an object", strings.Join(keys[:depth], "."))
		}
		if index(at, key) < 0 {
			before := f.openLine(&object.AfterExtra, depth, len(object.Members))
			object.Members = append(object.Members, hujson.ObjectMember{
				Name:  hujson.Value{BeforeExtra: before, Value: hujson.String(key)},
				Value: hujson.Value{BeforeExtra: []byte(" "), Value: &hujson.Object{}},
			})
		}
		at = Find(at, key)
	}
	return f.render(at, value, len(keys))
}

// Push adds a value to the list under a path of keys, making the list if need be.
func (f *File) Push(value any, keys ...string) error {
	at := Find(&f.Root, keys...)
	if at == nil {
		return f.Set([]any{value}, keys...)
	}
	list, ok := at.Value.(*hujson.Array)
	if !ok {
		return f.malformed("%q is not a list", strings.Join(keys, "."))
	}
	before := f.openLine(&list.AfterExtra, len(keys), len(list.Elements))
	list.Elements = append(list.Elements, hujson.Value{BeforeExtra: before})
	return f.render(&list.Elements[len(list.Elements)-1], value, len(keys)+1)
}

// openLine returns the line break and indent that go before a container's new last item. A comment at the
// container's end stays beside the item that it followed.
func (f *File) openLine(end *hujson.Extra, depth, items int) hujson.Extra {
	comments := bytes.TrimRight(*end, space)
	*end = (*end)[len(comments):]
	if items == 0 {
		*end = []byte(f.newline + strings.Repeat(f.indent, depth))
	}
	return slices.Concat(comments, []byte(f.newline+strings.Repeat(f.indent, depth+1)))
}

func (f *File) render(at *hujson.Value, value any, depth int) error {
	text, err := json.MarshalIndent(value, strings.Repeat(f.indent, depth), f.indent)
	if err != nil {
		return err
	}
	parsed, err := hujson.Parse(bytes.ReplaceAll(text, []byte("\n"), []byte(f.newline)))
	at.Value, f.Edited = parsed.Value, true
	return err
}

// Delete removes the member under a path of keys. The member must exist.
func (f *File) Delete(keys ...string) {
	object := Find(&f.Root, keys[:len(keys)-1]...)
	f.Remove(object, index(object, keys[len(keys)-1]))
}

// Remove takes item i out of an object or a list, keeping any comment before it.
func (f *File) Remove(container *hujson.Value, i int) {
	var before hujson.Extra
	// next is the space and comments that follow the item, and end is those that close the container.
	var next, end *hujson.Extra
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
	// hujson writes a trailing comma if the last item has an AfterExtra.
	if last != nil {
		*end, last.AfterExtra = slices.Concat(last.AfterExtra, *end), nil
	}
	if IsEmpty(container) {
		*end = nil
	}
	f.Edited = true
}

// IsEmpty reports whether an object or a list has neither items nor comments.
func IsEmpty(container *hujson.Value) bool {
	text := hujson.Value{Value: container.Value}.Pack()
	return len(bytes.Trim(text[1:len(text)-1], space)) == 0
}
