package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult"
	"github.com/geminiconsult/gemini-consult/internal/engine/geminicli"
	"github.com/geminiconsult/gemini-consult/internal/gemini"
	"github.com/geminiconsult/gemini-consult/internal/standin"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

const (
	windowCanary = "canary in a hidden file"
	windowToken  = "ghp_" + "Zq81LmXw4Rt7Vb2Nc9Kd5Hs3Jf6Pg0YaUeIo"
	windowKeyRow = "MIIEowIBAAKCAQEAx7Qw9ZkLm3Vb8Nc2Rt5Yh1Jd6Fg4Ps0AeUiOq7WzXv9BnMk2L"
	windowPNG    = "\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR"
	windowDone   = `{"agreement":"agree","confidence":"high","recommendation":"Go ahead."}`
)

// windowProject is a repository with something to hide in each kind of place.
func windowProject(t *testing.T) *testbed.Bed {
	t.Helper()
	b := testbed.New(t)
	b.Git("init", "-q")
	b.Write(".gitignore", "*.log\n")
	b.Write(".geminiignore", "private/\n")
	b.Write("src/main.go", "package main\n\nconst auth = \""+windowToken+"\"\n\nfunc main() { serve() }\n")
	b.Write("src/signer.py", "KEY = '''-----BEGIN RSA "+"PRIVATE KEY-----\n"+
		strings.Repeat(windowKeyRow+"\n", 4)+"-----END RSA "+"PRIVATE KEY-----'''\nsign(KEY)\n")
	b.Write("shot.png", windowPNG)
	for _, path := range []string{
		".env", "debug.log", "private/plan.md", ".git/note", filepath.Join(b.Home, "diary.txt"),
	} {
		b.Write(path, windowCanary+"\n")
	}
	for link, target := range map[string]string{
		"src/diary.txt": filepath.Join(b.Home, "diary.txt"), "src/settings.txt": "../.env", "src/home": b.Home,
	} {
		testbed.Must(t, os.Symlink(target, filepath.Join(b.Project, link)))
	}
	b.Git("add", "-A")
	return b
}

func windowCall(tool, args string) standin.Call {
	return standin.Call{Name: geminicli.ToolName(tool), Args: json.RawMessage(args)}
}

func windowRead(path string, start int) standin.Call {
	return windowCall("read_file", fmt.Sprintf(`{"path":%q,"start_line":%d}`, path, start))
}

// windowRounds scripts a model that makes each round of calls in turn, then answers.
func windowRounds(b *testbed.Bed, rounds ...[]standin.Call) {
	var replies []standin.Reply
	for _, calls := range rounds {
		replies = append(replies, standin.Reply{Calls: calls})
	}
	b.Replies(append(replies, standin.Reply{Text: testbed.Opinion("Done.", windowDone)})...)
}

// windowHeld fails if anything hidden has reached the API.
func windowHeld(t *testing.T, b *testbed.Bed) {
	t.Helper()
	for _, request := range b.Requests() {
		wantNotIn(t, string(request.Body), windowCanary, windowToken[4:], windowKeyRow[:20])
	}
}

func windowImages(request *standin.Request) (images []gemini.Blob) {
	for _, part := range request.Payload().Contents[0].Parts {
		if part.InlineData != nil {
			images = append(images, *part.InlineData)
		}
	}
	return images
}

func TestWindowOverMCP(t *testing.T) {
	t.Parallel()
	b := windowProject(t)
	b.Setenv("GEMINI_INCLUDE_HISTORY=false")
	c := b.Stdio()
	hidden := []string{".env", "private/plan.md", ".git/note", "src/diary.txt", "src/settings.txt",
		"src/home/diary.txt",
		"../home/diary.txt", filepath.Join(b.Home, "diary.txt")}

	t.Run("exploring reaches nothing hidden", func(t *testing.T) {
		calls := []standin.Call{
			windowCall("list", `{}`), windowRead("src/main.go", 1), windowRead("src/signer.py", 3),
			windowCall("search", `{"pattern":"canary|ghp_Z|MIIE"}`), windowCall("search", `{"pattern":"."}`),
			windowRead("debug.log", 1),
		}
		for _, path := range hidden {
			calls = append(calls, windowRead(path, 1))
		}
		windowRounds(b, calls)
		_, reply := c.Start("consult_gemini", `{"query":"Is main sound?"}`)
		result := testbed.Decode[struct{ StructuredContent consult.Result }](t,
			string(c.Await(reply).Result)).StructuredContent
		windowHeld(t, b)

		results := b.Last().ToolResults()
		if len(results) != len(calls) {
			t.Fatalf("%d results for %d calls: %+v", len(results), len(calls), result)
		}
		wantIn(t, results[0], "src/main.go")
		wantNotIn(t, results[0], ".env", "debug.log", "private", "diary")
		wantIn(t, results[1], `3| const auth = "[REDACTED:`, "5| func main()")
		wantIn(t, results[2], "7| sign(KEY)")
		wantIn(t, results[3], "No lines match")
		wantIn(t, strings.Join(results[5:], "\n"), "ignored by git", "credential file",
			"ignored by .geminiignore", "outside the project")
		if want := []string{"src/main.go", "src/signer.py", ".geminiignore",
			".gitignore"}; !slices.Equal(result.FilesRead, want) || result.Redactions != 2 {
			t.Errorf("files_read %q and %d redactions, want %q and 2", result.FilesRead, result.Redactions, want)
		}
		wantIn(t, strings.Join(c.Progress(), "\n"), "Listing files", "Reading src/main.go", "Searching for canary")
	})

	t.Run("attaching reaches nothing hidden", func(t *testing.T) {
		windowRounds(b)
		for _, path := range hidden {
			wantIn(t, refused(t, c, `{"query":"q","files":[`+testbed.JSON(path)+`]}`, "file_refused").Error.Message,
				path)
		}
		wantIn(t, refused(t, c, `{"query":"q","files":["src/main.go","src/mian.go"]}`,
			"not_found").Error.Message, "src/mian.go")
		result := answered(t, c, `{"query":"q","files":["src/signer.py:3-4",".","**/*"]}`)
		windowHeld(t, b)
		if len(b.Requests()) != 1 || len(windowImages(b.Last())) != 0 {
			t.Errorf("%d requests with %d images, want one with none", len(b.Requests()), len(windowImages(b.Last())))
		}
		wantIn(t, b.Last().Text(), "5| func main() { serve() }")
		wantIn(t, notes(result), ".env (a credential file)", "shot.png (an image or PDF)", "src/diary.txt")
	})

	t.Run("a log and images go when named", func(t *testing.T) {
		b.Write("build.log", "link failed\n")
		b.Write("spec.pdf", "%PDF-1.4\n")
		windowRounds(b)
		answered(t, c, `{"query":"q","files":["build.log","shot.png","spec.pdf"]}`)
		wantIn(t, b.Last().Text(), "1| link failed", `path="shot.png"`)
		images := windowImages(b.Last())
		if len(images) != 2 || images[0].MIME != "image/png" || string(images[0].Data) != windowPNG ||
			images[1].MIME != "application/pdf" {
			t.Errorf("images: %q", images)
		}
	})

	t.Run("evidence is checked", func(t *testing.T) {
		cited := []consult.Evidence{
			{Path: "src/main.go", Line: 5, Quote: "func main() { serve() }"},
			{Path: "src/main.go", Line: 40, Quote: "1| package  main"},
			{Path: "src/main.go", Line: 5, Quote: "os.Exit(1)", Verified: true},
			{Path: ".env", Line: 1, Quote: windowCanary},
		}
		for count, confidence := range map[int]string{2: "high", 4: "medium"} {
			b.Say(testbed.Opinion("Done.", `{"agreement":"agree","confidence":"high","evidence":`+
				testbed.JSON(cited[:count])+`}`))
			s := answered(t, c, `{"query":"q","files":["src/main.go"]}`).Synthesis
			var got []string
			for _, e := range s.Evidence {
				got = append(got, fmt.Sprint(e.Line, e.Verified))
			}
			if want := []string{"5 true", "1 true", "5 false", "1 false"}[:count]; !slices.Equal(got, want) ||
				s.Confidence != confidence {
				t.Errorf("got %q with %s confidence, want %q with %s", got, s.Confidence, want, confidence)
			}
		}
	})

	// The rounds differ, or the CLI would end them as a loop.
	b.Write("long.txt", strings.Repeat("\tsay(\"a line of ordinary words\")\n", 9000))
	var rounds [][]standin.Call
	for i := range 9 {
		rounds = append(rounds, []standin.Call{
			windowCall("search", fmt.Sprintf(`{"pattern":"ordinary|%d"}`, i)), windowRead("long.txt", 1+i*900),
		})
	}
	for name, args := range map[string]string{
		"a small prompt": `{"query":"q"}`,
		"a large prompt": `{"query":"q","files":["long.txt"]}`,
		"a large image":  `{"query":"q","files":["large.png"]}`,
	} {
		t.Run("the cap comes before the CLI cuts results, with "+name, func(t *testing.T) {
			b.Write("large.png", windowPNG+strings.Repeat("x", 300<<10))
			windowRounds(b, rounds...)
			result := answered(t, c, args)
			results := b.Last().ToolResults()
			wantIn(t, results[1], "600| \tsay(")
			wantIn(t, results[len(results)-1], "answer now with what you have")
			wantNotIn(t, strings.Join(results, ""), "collapsed", "omitted", "truncated")
			wantIn(t, notes(result), "reached the limit")
			if dropped := name == "a large image" && len(windowImages(b.Last())) == 0; dropped != strings.Contains(
				notes(result), "images") {
				t.Errorf("the image was dropped: %v, but the notes are %q", dropped, result.Notes)
			}
		})
	}

	t.Run("two turns share the cap", func(t *testing.T) {
		var replies []standin.Reply
		for i, calls := range rounds {
			if replies = append(replies, standin.Reply{Calls: calls}); i == 4 {
				replies = append(replies, standin.Reply{Text: "My own view. [END]"})
			}
		}
		b.Replies(append(replies, standin.Reply{Text: testbed.Opinion("Done.", windowDone)})...)
		wantIn(t, notes(answered(t, c, `{"query":"q","position":"p","blind":true}`)), "reached the limit")
		wantNotIn(t, strings.Join(b.Last().ToolResults(), ""), "collapsed")
	})

	t.Run("too much is refused", func(t *testing.T) {
		b.Write("dump.sql", strings.Repeat("insert into t values (1);\n", 100_000))
		wantIn(t, refused(t, c, `{"query":"q","files":["dump.sql"]}`, "too_large").Error.Message, "dump.sql", "2 MB")
	})
}

func TestWindowDryRunPrintsWhatAskSends(t *testing.T) {
	t.Parallel()
	b := windowProject(t)
	outside := b.Write(filepath.Join(b.Home, "trace.txt"), "panic with "+windowToken+"\n")
	run := func(more ...string) string {
		cmd := b.Command(append([]string{"ask", "Why?", "-f", "main.go:3-5", "-f", outside}, more...)...)
		cmd.Dir = filepath.Join(b.Project, "src")
		out := b.Finish(cmd, "")
		if out.Code != 0 {
			t.Fatalf("%+v", out)
		}
		return out.Stdout
	}
	printed, preview := run("--dry-run"), testbed.Decode[consult.Preview](t, run("--dry-run", "--json"))
	if len(b.Requests()) > 0 {
		t.Fatal("a dry run made a call")
	}
	wantIn(t, printed, preview.System, preview.Prompt, `path="src/main.go" lines="3-5 of 5"`,
		"1| panic with [REDACTED:")

	wantIn(t, run("--json"), `"src/main.go"`, outside)
	windowHeld(t, b)
	var sent string
	for _, turn := range b.Last().Payload().Contents {
		for _, part := range turn.Parts {
			sent += part.Text
		}
	}
	if _, ours, _ := strings.Cut(sent, "</session_context>"); ours != preview.Prompt {
		t.Errorf("sent:\n%s\nbut the dry run printed:\n%s", sent, preview.Prompt)
	}
	wantIn(t, b.Last().Payload().SystemInstruction.Parts[0].Text, strings.TrimSpace(preview.System))

	for _, path := range []string{
		".env", "src/diary.txt", b.Write(filepath.Join(b.Home, ".npmrc"), windowCanary), "missing.go",
	} {
		out := b.Run("", "ask", "Why?", "-f", path)
		if wantIn(t, out.Stderr, "error: "+path, "hint: "); out.Code != 1 || len(b.Requests()) != 1 {
			t.Errorf("-f %s: exit code %d after %d requests", path, out.Code, len(b.Requests()))
		}
	}
}

func TestWindowClosed(t *testing.T) {
	t.Parallel()
	for name, shut := range map[string]func(*testbed.Bed){
		"by the settings":    func(b *testbed.Bed) { b.Write("gemini-config.json", `{"explore":false}`) },
		"in the home folder": func(b *testbed.Bed) { b.Setenv("HOME=" + b.Project) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := testbed.New(t)
			b.Write("named.txt", "named text\n")
			b.Write("other.txt", windowCanary)
			shut(b)
			windowRounds(b, []standin.Call{windowRead("other.txt", 1)})
			b.Run("", "ask", "Why?", "-f", "named.txt")
			windowHeld(t, b)
			wantIn(t, b.Last().Text(), "1| named text")
			if tools := b.Last().Tools(); len(tools) > 0 {
				t.Errorf("Gemini was offered %q", tools)
			}
		})
	}
}
