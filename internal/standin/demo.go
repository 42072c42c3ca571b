package standin

import "strings"

const scripted = "This answer is scripted, not Gemini's."

// Demo is the script behind --demo. Every answer says that it is scripted.
func Demo(request *Request) Reply {
	// The instructions come first, and show which ending is wanted.
	instructions, _, _ := strings.Cut(request.Text(), "<question>")
	text := scripted + " Your question went through the real Gemini CLI to a stand-in on this machine, so everything but the key is in place. " +
		"For a real opinion, set GEMINI_API_KEY and leave out --demo.\n\n"
	switch {
	case strings.Contains(instructions, `"agreement"`):
		text += block(`{"agreement":"unknown","confidence":"low","recommendation":"` + scripted + `"}`)
	case strings.Contains(instructions, `"findings"`):
		text += block(`{"summary":"` + scripted + `","findings":[]}`)
	default:
		text += "[END]"
	}
	return Reply{Text: text}
}

func block(object string) string { return "```json\n" + object + "\n```" }
