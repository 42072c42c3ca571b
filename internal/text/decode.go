package text

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader reads a file as an editor or a shell may have saved it. A byte order
// mark is dropped, and UTF-16 becomes UTF-8. Without a mark the bytes pass unchanged.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// ToUTF8 is NewReader for a file in memory.
func ToUTF8(data []byte) []byte {
	if len(data) == 0 || data[0] < 0xEF { // spares a copy of every file that cannot have a mark
		return data
	}
	decoded, _ := io.ReadAll(NewReader(bytes.NewReader(data))) // the decoders replace what they cannot read
	return decoded
}

// Decode is ToUTF8 for a file that must be text.
func Decode(data []byte) (string, error) {
	data = ToUTF8(data)
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		return "", errors.New("it is neither UTF-8 text nor UTF-16 with a byte order mark")
	}
	return string(data), nil
}
