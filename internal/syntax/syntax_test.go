package syntax

import (
	"fmt"
	"strings"
	"testing"
)

// In these sources "~" stands for a backtick.
var sources = []struct{ name, source, want string }{
	{"a.go", "package a\n//line x.y:90\n\n// f does.\nfunc (t T) f() {\n\tg(func() {\nout:\n\t})\n}\n", "f 4-9, 6-8"},
	{"type.go", "type T[A any] struct {\n\ta int ~\\~\n}\nfunc f() { g(~~) }\n", "type T 1-3, f 4-4"},
	{"broken.go", "func f() {\n\tg(\n}\n", "f 1-3"},
	{"a.py", `class A:
    @cached
    async def f(
        self,
    ) -> int:
        for fn in all:  # it's """
            s = 1<<BITS
# note
        return """
def text():
"""

    end = g(
        1)
`, "type A 1-14, f 2-11"},
	{"a.ts", `export const f = async (
  a: A,
): B => {
  /*
not code {
  */
  if (/[~'"]/.test(a)) {
    b(~
text~)
  }
}
it('x',
  async (t) => {
    c()
  })
const total = (
  a + b
)
export interface Shape<T> extends Base {
  area: number
}
`, "f 1-11, 13-15, type Shape 19-21"},
	{"a.js", "class A {\n  write () {}\n  end (a) {\n    g(a)\n  }\n}\n", "type A 1-6, write 2-2, end 3-5"},
	{"A.java", `public class A {
  @Override
  public <T> List<T> f(int a,
      int b) throws E {
    for (;;) {
      g(new Runnable() {
      });
    }
  }
}
`, "type A 1-10, f 2-9"},
	{"a.c", "static int\nf(void)\n{\n#if A\n\tg();\n#endif\nout:\n\treturn 0;\n}\nint h(void);\n", "f 1-9"},
	{"a.cs", "class A\n{\n    public int F(int a)\n    {\n        G();\n    }\n}\n", "type A 1-7, F 3-6"},
	{"a.rs", `impl A {
    #[inline]
    pub(crate) fn f<'a, T>(t: &'a T)
    where
        T: B,
    {
        match t {
            Some(x) if x => {
                g()
            }
        }
    }
}
pub enum E {
    A,
}
`, "f 2-12, 8-10, type E 14-16"},
	{"a.rb", "class A\n  def self.f\n    g <<~SQL\nx\n    SQL\n  rescue E\n    h\n  end\nend\n", "type A 1-9, f 2-8"},
	{"a.php", "<?php\nclass A\n{\n    public function f($a)\n    {\n        g();\n    }\n}\n", "type A 2-8, f 4-7"},
	{"deploy", "#!/bin/sh\nf() {\n  cat <<'EOF'\ntext\nEOF\n  echo $# ${#a}\n}\n", "f 1-7"},
	{"a.md", "def f():\n    g\n", ""},
}

func TestDefinitions(t *testing.T) {
	backticks := strings.NewReplacer("<<~", "<<~", "~", "`")
	for _, test := range sources {
		var got []string
		for _, d := range Definitions(test.name, backticks.Replace(test.source)) {
			if d.IsType {
				d.Name = "type " + d.Name
			}
			got = append(got, strings.TrimSpace(fmt.Sprintf("%s %d-%d", d.Name, d.First, d.Last)))
		}
		if got := strings.Join(got, ", "); got != test.want {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
	}
}

func TestIsSource(t *testing.T) {
	for name, want := range map[string]bool{
		"a.GO": true, "ci/Dockerfile": true, "a.yml": true, "bin/tool": false, "a.": false, "a.j": false,
		"a.png": false, "cpu.profile": false,
	} {
		if got := IsSource(name); got != want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func FuzzDefinitions(f *testing.F) {
	for _, test := range sources {
		f.Add(test.name, test.source)
	}
	f.Fuzz(func(t *testing.T, name, source string) {
		breaks := strings.Count(source, "\n")
		if code := Code(name, source); strings.Count(code, "\n") != breaks {
			t.Fatalf("the lines moved in %q", code)
		}
		for _, d := range Definitions(name, source) {
			if d.First < 1 || d.Head < d.First || d.Last < d.Head || d.Last > breaks+1 {
				t.Fatalf("got %+v", d)
			}
		}
	})
}

func TestARunOfBracketsDoesNotExtendABlockWithoutEnd(t *testing.T) {
	got := Definitions("a.go", "func a(\n"+strings.Repeat(")\n", 10*maxContinuations))
	if len(got) != 1 || got[0].Last != 1+maxContinuations {
		t.Errorf("got %+v", got)
	}
}

func TestAGlobInLuaDoesNotOpenAComment(t *testing.T) {
	got := Definitions("a.lua", "local g = [[src/*.lua]]\n\nfunction load()\n  return g\nend\n")
	if len(got) != 1 || got[0].Name != "load" {
		t.Errorf("got %+v", got)
	}
}
