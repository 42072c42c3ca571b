package syntax

import (
	"fmt"
	"strings"
	"testing"
)

var sources = []struct{ name, source, want string }{
	{"a.go", "package a\n//line x.y:90\n\n// f does.\nfunc (t T) f() {\n\tg(func() {\nout:\n\t})\n}\n", "[{f 4 9} { 6 8}]"},
	{"broken.go", "func f() {\n\tg(\n}\n", "[{f 1 3}]"},
	{"a.py", "class A:\n    @cached\n    async def f(\n        self,\n    ) -> int:\n        s = '''\ntext\n'''\n# note\n        return 1\n\n    x = g(\n        1)\n", "[{f 2 10}]"},
	{"a.ts", "export const f = async (a: A): B => {\n  if (a) {\n    b()\n  }\n}\nit('x', () => {\n  c()\n})\n", "[{f 1 5} { 6 8}]"},
	{"A.java", "class A {\n  @Override\n  public <T> List<T> f(int a,\n      int b) throws E {\n    for (;;) {\n      g();\n    }\n  }\n}\n", "[{f 2 8}]"},
	{"a.c", "static int\nf(void)\n{\n#if A\n\tg();\n#endif\nout:\n\treturn 0;\n}\n", "[{f 1 9}]"},
	{"a.rs", "impl A {\n    #[inline]\n    pub(crate) fn f<T>(t: T)\n    where\n        T: B,\n    {\n        g()\n    }\n}\n", "[{f 2 8}]"},
	{"a.rb", "class A\n  def self.f\n    g\n  rescue E\n    h\n  end\nend\n", "[{f 2 6}]"},
	{"a.php", "<?php\nclass A\n{\n    public function f($a)\n    {\n        g();\n    }\n}\n", "[{f 4 7}]"},
	{"deploy", "#!/bin/sh\nf() {\n  g\n}\n", "[{f 2 4}]"},
	{"a.md", "def f():\n    g\n", "[]"},
}

func TestFunctions(t *testing.T) {
	for _, test := range sources {
		if got := fmt.Sprint(Functions(test.name, test.source)); got != test.want {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
	}
}

func TestDefines(t *testing.T) {
	for line, want := range map[string]string{
		"func (r *T) Read(p []byte) (int, error) {": "Read", "export default async function* walk(dir) {": "walk", "res.send = function (body) {": "send",
		"  render(props) {": "render", "static int *find(char *name)": "find", "fun String.slug(): String {": "slug",
		"\treturn find(name)": "", "} else if (a) {": "", "\tif valid(a) {": "", "total = sum(items)": "", "\tx := find(name)": "", "int find(char *name);": "",
	} {
		if got := Defines(line); got != want {
			t.Errorf("%q: got %q, want %q", line, got, want)
		}
	}
}

func TestUses(t *testing.T) {
	for line, want := range map[string]bool{
		"x = cart.total(1)": true, "def total": true, `log("total(%d)", n)`: false, "x = 1 // total()": false, "total = 1": false, "subtotal()": false,
	} {
		if got := Uses(line, "total"); got != want {
			t.Errorf("%q: got %t", line, got)
		}
	}
	if !Uses("items.map(addTax)", "addTax") || Uses("import addTax from './tax'", "addTax") {
		t.Error("a name of two words counts when passed along, and not when imported")
	}
}

func FuzzFunctions(f *testing.F) {
	for _, test := range sources {
		f.Add(test.name, test.source)
	}
	f.Fuzz(func(t *testing.T, name, source string) {
		for _, function := range Functions(name, source) {
			if function.First < 1 || function.Last < function.First || function.Last > strings.Count(source, "\n")+1 {
				t.Fatalf("got %+v", function)
			}
		}
	})
}
