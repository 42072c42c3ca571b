package window

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/consult/fault"
	"github.com/geminiconsult/gemini-consult/internal/testbed"
)

func TestAttachSelects(t *testing.T) {
	root := files{
		"a.go": "one\ntwo\nthree\n", "src/b.go": "b", "src/deep/c.go": "c", "src/d.md": "d", "empty": "",
		"app/[id]/page.tsx": "p", "odd:2": "x", "née là.txt": "n", ".gitignore": "*.log\n", "run.log": "r",
		"lib": "-> src/deep",
	}.Repository(t)
	for spec, want := range map[string]string{
		"./a.go": "a.go", filepath.Join(root, "a.go"): "a.go", "*.go": "a.go",
		"src/":        "src/b.go src/d.md src/deep/c.go",
		"src/**/*.go": "src/b.go src/deep/c.go", "src/*.{go,md}": "src/b.go src/d.md", "lib": "lib/c.go",
		"app/[id]/page.tsx": "app/[id]/page.tsx", "app/[id]/*.tsx": "app/[id]/page.tsx", "odd:2": "odd:2",
		"née là.txt": "née là.txt", "run.log": "run.log", "empty": "empty",
	} {
		v := newReader(root)
		attach(t, v, spec)
		equal(t, strings.Join(v.FilesRead(), " "), want)
	}
	for spec, want := range map[string]string{
		"a.go:2":    "2-2 of 3\">\n2| two\n",
		"a.go:2-":   "2-3 of 3\">\n2| two\n3| three\n",
		"a.go:3-99": "3-3 of 3\">\n3| three\n",
	} {
		equal(t, attach(t, newReader(root), spec, spec), `<file path="a.go" lines="`+want+"</file>\n")
	}
}

func TestAttachFailsAndNamesThePath(t *testing.T) {
	root := files{
		"a.go": "one\n", ".env": "x", "a.bin": "\x00\x01", "fake.png": "text", "a.png": png, "src/b.go": "b",
		".gitignore": "logs/\n", "logs/old/a.log": "x", "big/1.txt": strings.Repeat("line\n", 300_000),
		"big/2.txt": strings.Repeat("line\n", 300_000),
		"huge.txt":  "", "huge.png": "",
	}.Folder(t)
	testbed.MustGit(t, root, "init", "-q")
	testbed.Must(t, os.Truncate(filepath.Join(root, "huge.txt"), 1<<30))
	testbed.Must(t, os.Truncate(filepath.Join(root, "huge.png"), maxImageBytes+1))
	for _, c := range []struct {
		spec  string
		kind  fault.Kind
		words string
	}{
		{"nope.go", fault.NotFound, "nope.go"}, {"nope.go:1-2", fault.NotFound, "nope.go"},
		{"*.rs", fault.NotFound, "*.rs"}, {"nope/*.go", fault.NotFound, "nope/*.go"},
		{".env", fault.FileRefused, ".env"}, {".env:1", fault.FileRefused, ".env"},
		{".en*", fault.FileRefused, "credential"},
		{"../x", fault.FileRefused, "../x"}, {"../*", fault.FileRefused, "outside"},
		{".git/*", fault.FileRefused, "git's own"},
		{"a.bin", fault.FileRefused, "a.bin is binary"}, {"fake.png", fault.FileRefused, "fake.png"},
		{"*.png", fault.FileRefused, "a.png"},
		{"logs", fault.NotFound, "git ignores"}, {"logs/old/*.log", fault.NotFound, "git ignores"},
		{"**/*.log", fault.NotFound, "git ignores"},
		{"a.go:5-9", fault.InvalidArgument, "its last line is 1"}, {"a.go:0", fault.InvalidArgument, "a.go:0"},
		{"a.go:3-2", fault.InvalidArgument, "a.go:3-2"},
		{"a.go:1:5", fault.InvalidArgument, "a.go:1:5 is not a range"},
		{"a.go#L1-L2", fault.InvalidArgument, "not a range"}, {"a.go:1-2,5", fault.InvalidArgument, "not a range"},
		{"src:1", fault.InvalidArgument, "src:1"}, {"src/[", fault.InvalidArgument, "src/["},
		{" ", fault.InvalidArgument, "not a path"},
		{"big", fault.TooLarge, "big/1.txt"}, {"big/1.txt:1-", fault.TooLarge, "2 MB"},
		{"huge.txt", fault.TooLarge, "huge.txt"}, {"huge.png", fault.TooLarge, "20 MB"},
	} {
		_, err := newReader(root).Attach(t.Context(), Files{Required: []string{"a.go", c.spec}})
		wantFault(t, err, c.kind, c.words)
	}
}

func TestAttachListsWhatAFolderLeftOut(t *testing.T) {
	tree := files{
		".gitignore": "node_modules/\n", ".geminiignore": "plan.md\n", "src/a.go": "a", "src/.env": "x",
		"src/plan.md":             "x",
		"src/node_modules/m/i.js": "x", "src/a.bin": "\x00", "src/out": "-> ../..", "src/doc.pdf": "%PDF-1.4 " + canary,
	}
	for _, c := range "abcdefghijkl" {
		tree["src/"+string(c)+".png"] = png
	}
	for _, root := range []string{tree.Repository(t), tree.Folder(t)} {
		v := newReader(root)
		got, err := v.Attach(t.Context(), Files{Required: []string{"src"}})
		testbed.Must(t, err)
		equal(t, len(got.Images), 0)
		equal(t, strings.Join(v.FilesRead(), " "), "src/a.go")
		contains(t, strings.Join(v.Notes(), "\n"), "Left out of src: ",
			"src/.env (a credential file)",
			"src/plan.md (ignored by .geminiignore)", "src/a.bin (binary", "src/doc.pdf",
			"and 3 more (an image or PDF)", "src/out (leads outside")
	}
}

func TestAttachImages(t *testing.T) {
	v := newReader(files{"shot.PNG": png, "photo.png": "\xff\xd8\xff\xe0", "doc.pdf": "%PDF-1.4", "a.gif": "GIF89a",
		"a.webp": "RIFF\x00\x00\x00\x00WEBPVP8 "}.Folder(t))
	got, err := v.Attach(t.Context(),
		Files{Required: []string{"shot.PNG", "photo.png", "doc.pdf", "a.gif", "a.webp", "shot.PNG"}})
	testbed.Must(t, err)
	var kinds []string
	for _, image := range got.Images {
		kinds = append(kinds, image.MIME)
	}
	equal(t, strings.Join(kinds, " "), "image/png image/jpeg application/pdf image/gif image/webp")
	equal(t, string(got.Images[0].Data), png)
	contains(t, got.Text, `<image number="3" path="doc.pdf"/>`)
	equal(t, len(v.FilesRead()), 5)
}

func TestOnlyTheCommandLineNamesFilesOutside(t *testing.T) {
	root := files{
		"src/a.go": "inside\n", "out.txt": "-> ../else/b.txt", "../alias": "-> project",
		"../else/b.txt": "outside " + token, "../else/.env": canary, "../else/link.txt": "-> .env",
		"../else/.ssh/notes": canary,
	}.Folder(t)
	from, outside := filepath.Join(root, "../alias/src"), filepath.Join(root, "../else/b.txt")
	for spec, want := range map[string]string{
		"a.go": "src/a.go", filepath.Join(from, "a.go"): "src/a.go", outside: outside,
		"../../else/b.txt:1": "../else/b.txt", "../../else": "../else/b.txt", "../../else/*.txt": "../else/b.txt",
	} {
		v := newReader(root)
		got, err := v.Attach(t.Context(), Files{Required: []string{spec}, From: from})
		testbed.Must(t, err)
		equal(t, strings.Join(v.FilesRead(), " "), want)
		lacks(t, got.Text, token, canary)
		_, verified := v.Check(t.Context(), want, 1, "side", true)
		equal(t, verified, true)
	}
	for _, spec := range []string{
		"../out.txt", filepath.Join(from, "../out.txt"), "../../else/.env", "../../else/link.txt",
		"../../else/.ssh/notes", "../../else/.ssh",
	} {
		_, err := newReader(root).Attach(t.Context(), Files{Required: []string{spec}, From: from})
		wantFault(t, err, fault.FileRefused, spec)
	}
	_, err := newReader(root).Attach(t.Context(), Files{Required: []string{outside}})
	wantFault(t, err, fault.FileRefused, outside)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	read := func(content string) (string, *Reader) {
		v := newReader(files{"a.txt": content}.Folder(t))
		return attach(t, v, "a.txt"), v
	}
	want, _ := read("é\nb\n")
	for _, content := range []string{
		"é\nb", "\ufeffé\nb\n", "é\r\nb\r\n", "é\rb\r", "\xff\xfe\xe9\x00\r\x00\n\x00b\x00",
		"\xfe\xff\x00\xe9\x00\n\x00b",
	} {
		got, v := read(content)
		equal(t, got, want)
		equal(t, use(v, searchArgs{Pattern: "^é$"}), "a.txt\n1| é\n")
		equal(t, len(v.Notes()), 0)
	}
	got, v := read("caf\xe9\n")
	contains(t, got, "1| caf\uFFFD\n", "not valid UTF-8")
	contains(t, strings.Join(v.Notes(), ""), "a.txt is not valid UTF-8")
}

func TestSecretsAreRedactedWithLinesKept(t *testing.T) {
	root := files{"a.go": "t := \"" + token + "\"\n" + key + "last\n", token + ".txt": "named\n"}.Folder(t)
	v := newReader(root)
	lacks(t, attach(t, v, "a.go:4-4")+use(v, readArgs{Path: "a.go", StartLine: 3, EndLine: 4}), keyRow)
	equal(t, v.Redactions(), 1)
	all := attach(t, v, ".") + use(v, listArgs{}) + use(v, searchArgs{Pattern: "."}) + strings.Join(v.FilesRead(), "")
	contains(t, all, "7| last\n")
	lacks(t, all, token, keyRow)
	equal(t, v.Redactions(), 2)
}
