package text

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding"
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

// EncodeLike is the inverse of ToUTF8: it gives edited text the encoding and the byte order mark of the file as it
// was saved. Line endings are left as they are. It refuses a file that decoding would damage, so that no edit
// changes more than it meant to.
func EncodeLike(saved []byte, edited string) ([]byte, error) {
	scheme := encoding.Nop
	for mark, marked := range map[string]encoding.Encoding{
		"\xEF\xBB\xBF": unicode.UTF8BOM,
		"\xFF\xFE":     unicode.UTF16(unicode.LittleEndian, unicode.UseBOM),
		"\xFE\xFF":     unicode.UTF16(unicode.BigEndian, unicode.UseBOM),
	} {
		if bytes.HasPrefix(saved, []byte(mark)) {
			scheme = marked
		}
	}
	decoded := ToUTF8(saved)
	if again, _ := scheme.NewEncoder().Bytes(decoded); len(decoded) > 0 && !bytes.Equal(again, saved) {
		return nil, errors.New("it is not valid in the encoding that its byte order mark names")
	}
	return scheme.NewEncoder().Bytes([]byte(edited))
}
