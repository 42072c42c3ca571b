package window

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/geminiconsult/gemini-consult/internal/testbed"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

func TestSearch(t *testing.T) {
	root := files{"a.go": "func Open() {}\n\nfunc close() {}\n", "doc/b.md": "Open Émile\n", "c.bin": "Open\x00",
		"huge.log": "", "z.go": "-> a.go"}.Folder(t)
	v := newReader(root)
	for c, want := range map[searchArgs]string{
		{Pattern: "Open"}:                  "a.go\n1| func Open() {}\ndoc/b.md\n1| Open Émile\n",
		{Pattern: "Open", Glob: "*.md"}:    "doc/b.md\n1| Open Émile\n",
		{Pattern: `(?i)^FUNC\s+CLOSE\b`}:   "a.go\n3| func close() {}\n",
		{Pattern: `(?i)émile|nothing`}:     "doc/b.md\n1| Open Émile\n",
		{Pattern: `^$`}:                    "a.go\n2| \n",
		{Pattern: "Open", Glob: "missing"}: "No files match the glob.",
	} {
		equal(t, use(v, c), want)
	}
	contains(t, use(v, searchArgs{Pattern: `\{\}\n\nfunc`}), "cannot span lines")
	contains(t, use(v, searchArgs{Pattern: "Open("}), "error: pattern is not valid RE2", "missing closing )")

	testbed.Must(t, os.Truncate(filepath.Join(root, "huge.log"), maxFileBytes+1))
	contains(t, use(v, searchArgs{Pattern: "absent"}), "Not searched: huge.log (larger than 16 MB)")
	contains(t, strings.Join(v.Notes(), ""), "huge.log")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if text, err := v.run(ctx, searchArgs{Pattern: "Open"}, maxReadBytes); err == nil {
		t.Errorf("a cancelled search returned %q", text)
	}
}

// Two projects that differ only in their secrets must look the same.
func TestSearchCannotProbeASecret(t *testing.T) {
	content := "auth := \"" + token + "\" // login\n" + key
	other := strings.NewReplacer("Zq81", "Bw27", "x7Qw", "k2Tn").Replace(content)
	roots := []string{files{"a.go": content}.Repository(t), files{"a.go": other}.Repository(t)}
	for _, pattern := range []string{
		"Zq81", "ghp_Z", "x7Qw", "Zq81|REDACTED", `Zq81|\[`, `Zq81|"\[R`, `Zq81|"$`, `Zq81|^" //`, `Zq81|^$`,
		`x7Qw|\]$`,
		`(?i)zq81|redacted`, `[X-Z][p-r]\d\d|[:][a-z]`, `Zq81|login`, `"(ghp_Z|\[)`,
	} {
		var seen [2]string
		for i, root := range roots {
			v := newReader(root)
			seen[i] = fmt.Sprint(use(v, searchArgs{Pattern: pattern}), v.FilesRead(), v.Redactions(), v.Notes())
		}
		if seen[0] != seen[1] {
			t.Errorf("%s tells the secrets apart:\n%s\n%s", pattern, seen[0], seen[1])
		}
	}
	contains(t, use(newReader(roots[0]), searchArgs{Pattern: "auth :="}), `1| auth := "[REDACTED:`)
	equal(t, use(newReader(roots[0]), searchArgs{Pattern: "REDACTED"}), "No lines match.\n")
}

// The first read of a search follows links anywhere, so nothing may depend on what it finds there.
func TestSearchCannotProbeThroughALink(t *testing.T) {
	outside := files{"private.txt": canary + "\n", "dir/b.txt": canary + "\n"}.Folder(t)
	root := files{"a.txt": "-> " + filepath.Join(outside, "private.txt"), "dir/b.txt": "hello\n"}.Repository(t)
	testbed.Must(t, os.RemoveAll(filepath.Join(root, "dir")))
	testbed.Must(t, os.Symlink(filepath.Join(outside, "dir"), filepath.Join(root, "dir")))
	for _, pattern := range []string{canary, "absent"} {
		v := newReader(root)
		equal(t, use(v, searchArgs{Pattern: pattern}), "No lines match.\n")
		equal(t, len(v.Notes()), 0)
	}
}

func TestSearchReadsEachEncoding(t *testing.T) {
	v := newReader(files{
		"le.txt": "\xff\xfec\x00a\x00f\x00\xe9\x00", "be.txt": "\xfe\xff\x00c\x00a\x00f\x00\xe9",
		"mark.txt": "\ufeffcafé\r\n", "mac.txt": "x\rcafé\r", "secret.txt": token + " café\n",
	}.Folder(t))
	for _, pattern := range []string{"café$", "(?i)CAFÉ", "absent|caf[à-ÿ]"} {
		contains(t, use(v, searchArgs{Pattern: pattern}), "le.txt", "be.txt", "mark.txt", "mac.txt", "secret.txt")
	}
}

func TestSearchCoversEveryBatchOfFiles(t *testing.T) {
	all := files{}
	for i := range 65*filesAtOnce + 1 {
		all[fmt.Sprint(i)] = "x\n"
	}
	v := newReader(all.Folder(t))
	lacks(t, use(v, searchArgs{Pattern: "x"}), "full")
	equal(t, len(v.FilesRead()), len(all))
}

func TestSearchFindsTextThatRedactionJoins(t *testing.T) {
	v := newReader(files{"run.txt": "fai\x1b[0mled\n" + token}.Folder(t))
	equal(t, use(v, searchArgs{Pattern: "failed"}), "run.txt\n1| failed\n")
}

// The prefilter may pass too much, but never too little, whatever surrounds the match.
func FuzzPrefilter(f *testing.F) {
	for _, expr := range []string{
		`foo|ba[rz]`, `(?i)Straße\b`, `^F.{2,}c?$`, `(ab)*c`, `\Bo+`, `x{0}`, `(?s)z.S`, `(^|x)+F`,
		`(?i)k C`, `[^a-z]{3}A[ß-ÿ]`, `o{1,2} (ba|ca)+z`, `(F|x)(o*)(o) `, `(.?){30}baz`, `(?i)\x{17f}tr`,
	} {
		f.Add(expr, "Foo baz STRAßE \u212a c", "x", "y")
	}
	f.Fuzz(func(t *testing.T, expr, line, before, after string) {
		p, err := compilePattern(expr)
		if err != nil || !utf8.ValidString(line) || strings.Contains(line, "\n") {
			return
		}
		if p.exact.MatchString(line) && !p.mayMatch([]byte(before+line+after)) {
			t.Errorf("%q matches %q, but not between %q and %q", expr, line, before, after)
		}
	})
}

func TestPrefilterPassesEveryMatch(t *testing.T) {
	atoms := strings.Fields(`a k K é 中 \d [^a] [é-中] . \b ^ $ (?i) (?-i) | (a|k1) (ak) ()`)
	repeats := []string{"", "", "", "+", "*", "?", "{2}", "{1,3}", "{40}"}
	letters := []rune("akK\u212aéÉ中1 \u0161")
	random := rand.New(rand.NewPCG(1, 2))
	matches := 0
	for range 3000 {
		expr := ""
		for range 1 + random.IntN(5) {
			expr += atoms[random.IntN(len(atoms))] + repeats[random.IntN(len(repeats))]
		}
		p, err := compilePattern(expr)
		for i := 0; err == nil && i < 20; i++ {
			line := ""
			for range random.IntN(8) {
				line += strings.Repeat(string(letters[random.IntN(len(letters))]), 1+random.IntN(5)/4*40)
			}
			if !p.exact.MatchString(line) {
				continue
			}
			if matches++; !p.mayMatch([]byte("x\n" + line + "\n")) {
				t.Fatalf("%q matches %q, but the prefilter rejects it", expr, line)
			}
		}
	}
	if matches < 1000 {
		t.Errorf("only %d lines matched", matches)
	}
}

func TestPrefilterRejectsWhatCannotMatch(t *testing.T) {
	for _, expr := range []string{`Get`, `(?i)GET`, `, \d{3}`, `[A-Z][a-z]+[89]{2}`, `Put.*done`, `(x\d|y)+`, `中`} {
		p, err := compilePattern(expr)
		testbed.Must(t, err)
		if p.mayMatch([]byte("Put(a, 81)\ndone é\n")) {
			t.Errorf("%q passes", expr)
		}
	}
}

func TestSearchResultsAreClear(t *testing.T) {
	v := newReader(files{
		"a.txt": "hit\nb\nhit\nd\ne\nf\nhit\n", "app.min.js": "hit()\n", "bundle.js": strings.Repeat("hit();", 900),
		"package.json": "{}", "web/package.json": "{}",
	}.Folder(t))
	equal(t, use(v, searchArgs{Pattern: "hit", Context: 1}),
		"a.txt\n>1| hit\n2| b\n>3| hit\n4| d\n...\n6| f\n>7| hit\n"+
			"Left out: 2 minified files. Give a file's path as the glob to search it.\n")
	equal(t, use(v, searchArgs{Pattern: "hit", Glob: "app.min.js"}), "app.min.js\n1| hit()\n")
	contains(t, use(v, searchArgs{Pattern: "hit", Context: 50}), "context_lines is at most 20")
	equal(t, use(v, listArgs{Glob: "package.json"}), "package.json\nweb/package.json\n")
	equal(t, use(v, listArgs{Glob: "./package.json"}), "package.json\n")
}

func TestSearchByNames(t *testing.T) {
	filler := strings.Repeat("    step()\n", 9)
	v := newReader(files{
		"a_test.py": "total(1)\n",
		"b.py": "from shop import total\n# total is slow\nlog('total')\nsubtotal()\n" +
			"def pay():\n" + filler + "    return total(cart)\n",
		"c.js":    "say(`${total(cart)}`)\n",
		"shop.py": "class Cart:\n    pass\n\n@cached\ndef total(cart):\n    key = '" + token + "'\n\nother = 1\n",
		".env":    "total = " + canary,
	}.Folder(t))
	got := use(v, searchArgs{Names: "shop.total(), Cart absent"})
	contains(t, got, "# total\nshop.py\n4| @cached\n>5| def total(cart):\n6|     key = '[REDACTED",
		"b.py\n5| def pay():\n...\n12|     step()\n13|     step()\n14|     step()\n>15|     return total(cart)\n"+
			"c.js\n1| say(`${total(cart)}`)\na_test.py\n1| total(1)\n"+
			"# Cart\nshop.py\n>1| class Cart:\n2|     pass\n# absent\nNo code has this name.\n")
	lacks(t, got, "other", "import", "slow", "subtotal", token, canary)
	equal(t, use(v, searchArgs{Names: token}), "# "+token+"\nNo code has this name.\n")
	contains(t, use(v, searchArgs{Names: "()"}), "error: names holds no name")
}

func TestACommonNameLeavesRoomForOthers(t *testing.T) {
	tree := files{"z.go": "package z\n\nfunc rare() {\n" + strings.Repeat("\tstep()\n", 300) + "}\n"}
	for i := range 500 {
		tree[fmt.Sprintf("use%d.go", i)] = "common(1, 2, 3)\n"
	}
	v := newReader(tree.Folder(t))
	got := use(v, searchArgs{Names: "common rare"})
	contains(t, got, "files to go", ">3| func rare() {", "123| \tstep()\n...\n304| }\n")
	small, err := v.run(t.Context(), searchArgs{Names: "common rare a b c d", Pattern: "common"}, minResultBytes)
	testbed.Must(t, err)
	if size := text.JSONSize(small); size > minResultBytes {
		t.Errorf("a result of %d bytes", size)
	}
}
