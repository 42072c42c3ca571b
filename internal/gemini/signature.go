package gemini

import (
	"encoding/base64"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A thought's signature is opaque, but genai fails on one that is not padded
// standard base64, as a gateway's may be. So genai is given each in base64 of
// our own, which is taken off again on the way back.

func wrapSignatures(parts []part) []part {
	wrapped := make([]part, len(parts))
	for i, p := range parts {
		p.Signature = base64.StdEncoding.EncodeToString([]byte(p.Signature))
		wrapped[i] = p
	}
	return wrapped
}

func unwrapSignatures(parts []jsontext.Value) error {
	for i := range parts {
		var p part
		if err := json.Unmarshal(parts[i], &p, lenient()); err != nil {
			return err
		}
		signature, err := base64.StdEncoding.DecodeString(p.Signature)
		if err != nil {
			return err
		}
		p.Signature = string(signature)
		if parts[i], err = json.Marshal(p, lenient()); err != nil {
			return err
		}
	}
	return nil
}
