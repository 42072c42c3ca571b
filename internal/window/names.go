package window

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/geminiconsult/gemini-consult/consult/fault"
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
func (c searchArgs) findNames(ctx context.Context, view *view, files []string, out *results) error {
	names := text.AppendNew([]string{}, identifier.FindAllString(qualifier.ReplaceAllString(c.Names, ""), -1)...)
	if len(names) == 0 {
		return source.Refuse(fault.InvalidArgument, "names", "holds no name", "give names such as parse Config")
	}
	p, err := compilePattern(strings.ReplaceAll(strings.Join(names, "|"), "$", `\$`))
	if err != nil {
		return err
	}
	mentions := map[string][]mention{}
	for doc := range view.search(ctx, p, files, out) {
		addMentions(mentions, doc, names)
	}
	for i, name := range names {
		// Each name gets an equal share of the space, so that a common one cannot crowd out the rest.
		reserved := out.space - min(out.space/(len(names)-i), maxNameBytes)
		out.space -= reserved + footerBytes/2
		found := mentions[name]
		slices.SortStableFunc(found, func(a, b mention) int { return cmp.Compare(a.rank, b.rank) })
		out.write(fmt.Sprintf("# %s\n", name))
		if len(found) == 0 {
			out.write("No code has this name.\n")
		}
		shown := 0
		for shown < min(len(found), maxFilesPerName) && out.show(found[shown].extract) {
			shown++
		}
		out.space += footerBytes / 2
		if shown < len(found) {
			out.write(fmt.Sprintf("[Cut here, with %d files to go. Narrow the glob.]\n", len(found)-shown))
		}
		out.space += reserved
	}
	return nil
}

// addMentions finds the names in one file. A use comes with the lines around it and with the first line of each
// definition that holds it. Comments, strings and imports are not uses.
func addMentions(mentions map[string][]mention, doc *document, names []string) {
	lines, code := doc.lines(), strings.Split(syntax.Code(doc.label, doc.text), "\n")
	definitions := syntax.Definitions(doc.label, doc.text)
	rank := 0
	if testFile.MatchString(doc.label) || !syntax.IsSource(doc.label) {
		rank = 2
	}
	doc.text = "" // only the extracts are kept, however many large files match
	for _, name := range names {
		defined, used := newExtract(doc), newExtract(doc)
		for _, d := range definitions {
			if d.Name == name {
				defined.matches = append(defined.matches, d.Head)
				defined.add(lines, d.First, min(d.Last, d.Head+maxDefinitionLines))
				defined.add(lines, d.Last, d.Last) // shows how much of a long definition is left out
			}
		}
		for i, line := range lines {
			switch _, shown := defined.lines[i+1]; {
			case shown || !strings.Contains(line, name) || !uses(line, code[i], name):
			case len(used.matches) == maxUsesPerFile:
				used.more++
			default:
				used.matches = append(used.matches, i+1)
				used.add(lines, i+1-linesAroundUse, i+1+linesAroundUse)
				for _, d := range definitions {
					if d.Head <= i && i < d.Last {
						used.add(lines, d.Head, d.Head)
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
