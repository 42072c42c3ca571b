package window

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/internal/source"
	"github.com/geminiconsult/gemini-consult/internal/syntax"
	"github.com/geminiconsult/gemini-consult/internal/text"
)

const (
	maxNameBytes       = 8 << 10 // of the result for one name
	maxDefinitionLines = 120
	maxFilesPerName    = 8
	maxUsesPerFile     = 3
	linesAroundUse     = 3
)

var (
	identifier = regexp.MustCompile(`[\pL\d_$]+`)
	qualifier  = regexp.MustCompile(`[\pL\d_$]+\)?(\.|::|#)`) // as in Cart.total
	// inserted matches the start of code within a string, as in "${total(cart)}".
	inserted = regexp.MustCompile(`\{[\w.]+`)
	testFile = regexp.MustCompile(`(^|[/_.-])(tests?|specs?|mocks?)[/_.]|[a-z]Tests?\.`)
)

// A mention is a file's definitions of a name, or its uses of the name. The lowest rank is shown first.
type mention struct {
	*extract
	rank int
}

// findNames shows the definitions of each name and then its uses. Tests and prose come after both.
func (out *search) findNames(ctx context.Context, given string) error {
	names := text.AppendNew([]string{}, identifier.FindAllString(qualifier.ReplaceAllString(given, ""), -1)...)
	if len(names) == 0 {
		return source.Invalid("names", "holds no name", "give names such as parse Config")
	}
	p, err := compilePattern(strings.ReplaceAll(strings.Join(names, "|"), "$", `\$`))
	if err != nil {
		return err
	}
	mentions := map[string][]mention{}
	for doc := range out.matches(ctx, p, out.files) {
		addMentions(mentions, doc, names)
	}
	for i, name := range names {
		// Each name gets an equal share of the space, so that a common one cannot crowd out the rest.
		share := search{reader: out.reader}
		share.space = min(out.space/(len(names)-i), maxNameBytes) - footerBytes/2
		found := mentions[name]
		slices.SortStableFunc(found, func(a, b mention) int { return cmp.Compare(a.rank, b.rank) })
		share.write("# " + name + "\n")
		if len(found) == 0 {
			share.write("No code has this name.\n")
		}
		shown := 0
		for shown < min(len(found), maxFilesPerName) && share.show(found[shown].extract) {
			shown++
		}
		if shown < len(found) {
			fmt.Fprintf(&share, "[Cut here, with %d files to go. Narrow the glob.]\n", len(found)-shown)
		}
		out.write(share.String())
	}
	return nil
}

// addMentions finds the names in one file. A use comes with the lines around it and with the first line of each
// definition that holds it. Comments, strings and imports are not uses.
func addMentions(mentions map[string][]mention, doc *document, names []string) {
	code := doc.lines
	if syntax.IsCode(doc.label) {
		code = strings.Split(syntax.Code(doc.label, doc.text), "\n")
	}
	definitions := syntax.Definitions(doc.label, doc.text)
	rank := 0
	if testFile.MatchString(doc.label) || !syntax.IsSource(doc.label) {
		rank = 2
	}
	for _, name := range names {
		defined, used := newExtract(doc), newExtract(doc)
		for _, d := range definitions {
			if d.Name == name {
				defined.matches = append(defined.matches, d.Head)
				defined.add(doc, d.First, min(d.Last, d.Head+maxDefinitionLines))
				// The last line shows how much of a long definition is left out.
				defined.add(doc, d.Last, d.Last)
			}
		}
		for i, line := range doc.lines {
			switch _, shown := defined.lines[i+1]; {
			case shown || !strings.Contains(line, name) || !uses(line, code[i], name):
			case len(used.matches) == maxUsesPerFile:
				used.more++
			default:
				used.matches = append(used.matches, i+1)
				used.add(doc, i+1-linesAroundUse, i+1+linesAroundUse)
				for _, d := range definitions {
					if d.Head <= i && i < d.Last {
						used.add(doc, d.Head, d.Head)
					}
				}
			}
		}
		for i, e := range []*extract{defined, used} {
			if len(e.matches) > 0 {
				mentions[name] = append(mentions[name], mention{e, rank + i})
			}
		}
	}
}

// uses reports whether a line refers to name. code is the line without its comments and strings.
func uses(line, code, name string) bool {
	code += " " + strings.Join(inserted.FindAllString(line, -1), " ")
	isImport := text.HasAnyPrefix(code, "import ", "from ", "use ")
	return !isImport && slices.Contains(identifier.FindAllString(code, -1), name)
}
