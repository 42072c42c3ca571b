package standin

import (
	"strings"
	"time"

	"github.com/geminiconsult/gemini-consult/internal/gemini"
)

// demoGap between words lets a person see the answer arrive.
const demoGap = 15 * time.Millisecond

const scripted = "This answer is scripted, not Gemini's."

// PNG is an image of one pixel.
const PNG = "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR\x00\x00\x00\x01\x00\x00\x00\x01\x08\x00\x00\x00\x00:~\x9bU" +
	"\x00\x00\x00\nIDATx\x9cc`\x00\x00\x00\x02\x00\x01H\xaf\xa4q\x00\x00\x00\x00IEND\xaeB`\x82"

// Demo is the script behind --demo. Every answer says that it is scripted.
func Demo(request *Request) Reply {
	if request.Method == "generateContent" { // only images are made without a stream
		return Reply{Text: scripted, Image: &gemini.Blob{MIME: "image/png", Data: []byte(PNG)}}
	}
	// The instructions come first, and show which ending is wanted.
	instructions, _, _ := strings.Cut(request.Text(), "<question>")
	text := scripted + " The installation **works**, and now needs only an API key.\n\n" +
		"1. For a real opinion, run `gemini-consult auth` and leave out `--demo`.\n" +
		"2. Attach files with `-f`, and follow up with `ask -c` or `chat`.\n\n"
	switch {
	case strings.Contains(instructions, "\n<candidate id="):
		text += block(`{"verdicts":[]}`)
	case strings.Contains(instructions, `"agreement"`):
		text += block(`{"agreement":"unknown","confidence":"low","recommendation":"` + scripted + `"}`)
	case strings.Contains(instructions, `"findings"`):
		text += block(`{"summary":"` + scripted + `","findings":[]}`)
	}
	return Reply{Pieces: strings.SplitAfter(text, " "), Gap: demoGap}
}

func block(object string) string { return "```json\n" + object + "\n```" }
