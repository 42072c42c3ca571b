package redact

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
)

const alnum = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

// randomText returns the same n letters and digits for the same seed.
func randomText(seed uint64, n int) string {
	rng := rand.New(rand.NewPCG(seed, 1))
	b := make([]byte, n)
	for i := range b {
		b[i] = alnum[rng.IntN(len(alnum))]
	}
	return string(b)
}

// check redacts text and asserts what holds of every text.
func check(t interface {
	Helper()
	Fatalf(string, ...any)
}, r *Redactor, text string,
) (string, []Finding) {
	t.Helper()
	clean, found := r.Redact(text)
	lines, escaped := strings.Count(text, "\n")+1, strings.Contains(text, "\x1b")
	if strings.Count(clean, "\n")+1 != lines ||
		!escaped && strings.Count(clean, "\r\n") != strings.Count(text, "\r\n") {
		t.Fatalf("line ends changed:\n%q\n%q", text, clean)
	}
	if (len(found) == 0) != (clean == text) || len(found) > 0 && !HasPlaceholder(clean) {
		t.Fatalf("findings %v disagree with the change:\n%q\n%q", found, text, clean)
	}
	was, is := strings.Split(text, "\n"), strings.Split(clean, "\n")
	for _, f := range found {
		if f.Line < 1 || f.EndLine < f.Line || f.EndLine > lines {
			t.Fatalf("%v is outside %d lines", f, lines)
		}
		copy(is[f.Line-1:f.EndLine], was[f.Line-1:])
	}
	if !slices.Equal(was, is) && !escaped {
		t.Fatalf("a line outside %v changed:\n%q\n%q", found, text, clean)
	}
	if again, more := r.Redact(clean); again != clean || len(more) > 0 {
		t.Fatalf("not idempotent: %v\n%q\n%q", more, clean, again)
	}
	return clean, found
}

func TestSecretsAreReplaced(t *testing.T) {
	const simple = "hunter" + "2"
	tests := []struct{ rule, text, secret string }{ // § is where the secret goes
		{"github-pat", "why does § fail?", "ghp_" + randomText(1, 36)},
		{"github-pat", "t := \"§\" // gitleaks:allow betterleaks:allow", "ghp_" + randomText(1, 36)},
		{"github-pat", "§", "ghp_" + randomText(1, 70)},
		{"github-token", "(§)", "ghs_" + strings.Repeat("a", 36)},
		{"github-fine-grained-pat", "§", "github_pat_" + randomText(2, 82)},
		{"gcp-api-key", "GET /v1?key=§&alt=sse", "AIza" + randomText(3, 35)},
		{"gcp-gemini-api", "[§]", "AQ." + "Ab8RN6" + randomText(3, 44)},
		{"google-oauth-token", "got §", "ya29." + randomText(3, 120)},
		{"google-refresh-token", "got §", "1//0" + randomText(3, 99)},
		{"google-client-secret", "got §", "GOCSPX-" + randomText(3, 28)},
		{"anthropic-api-key", "use §, please", "sk-ant-" + "oat01-" + randomText(4, 95)},
		{"openai-api-key", "use §.", "sk-proj-" + randomText(5, 120)},
		{"openai-api-key", "use §.", "sk-" + randomText(5, 48)},
		{"aws-access-token", "id § alone", "AKIA" + strings.ToUpper(randomText(6, 16))},
		{"env-secret", "aws_secret_access_key = §", randomText(7, 20) + "/" + randomText(8, 19)},
		{"stripe-access-token", "'§'", "sk_live_" + randomText(9, 24)},
		{"jwt", "cookie § ok", "eyJ" + randomText(1, 30) + ".eyJ" + randomText(2, 9000) + "." + randomText(3, 43)},
		{"generic-api-key", `cipherKey: "§",`, randomText(10, 32)},
		{"microsoft-teams-webhook", "§", "https://a.webhook.office" + ".com/webhookb2/" + strings.NewReplacer(
			"U", "0a1b2c3d-4e5f-6a7b-8c9d-0e1f2a3b4c5d", "H", strings.ToLower(randomText(1, 32))).Replace("U@U/") +
			"IncomingWebhook/" + strings.ToLower(randomText(1, 32)) + "/0a1b2c3d-4e5f-6a7b-8c9d-0e1f2a3b4c5d"},
		{"url-password", "postgres://app:§@db:5432/x", simple},
		{"url-password", "redis://:§@cache", "p@ss#w0rd"},
		{"url-password", `"git+custom://me:§@example.com"`, "swordfish"},
		{"authorization-header", "Authorization: Bearer §", randomText(11, 12)},
		{"authorization-header", "> proxy-authorization: Basic §\r\n", "dXNlcjpw" + "YXNzMQ=="},
		{"authorization-header", `h.Set("Authorization", "Bearer §")`, randomText(12, 3000)},
		{"bearer-token", "sent Bearer § twice", randomText(13, 40)},
		{"password", "PASSWORD=§", simple},
		{"password", "export DB_PASSWORD=§ # live", "mypassword"},
		{"password", "DB_PASS=§\r\nX=1", "correct.horse"},
		{"password", "PGPASSWORD=§ psql", "a(b)c!9"},
		{"password", "PASSWORD=§", "$ecr3t!x"},
		{"password", `password = "§"`, "$ecr3t" + "Passw0rd9"},
		{"env-secret", "NPM_TOKEN=§", "keyboardcat"},
		{"generic-api-key", "define('NONCE_KEY', '§');", "{$x <" + randomText(1, 50) + "|[a-z"},
		{"password", "PASSWORD=§ x", randomText(14, 2000)},
		{"password", "db:\n  password: §\n  port: 1", "swordfish"},
		{"password", "+  password: § # note", "swordfish"},
		{"password", "I set password: § and it fails", simple},
		{"password", "[db]\npassword = §\n", "swordfish"},
		{"password", "spring.datasource.password=§", "swordfish"},
		{"password", `{"password":"§","a":1}`, `two \" words`},
		{"password", `"{\"password\": \"§\"}"`, simple},
		{"password", `cfg["password"] = '§'`, simple},
		{"password", `password := "§"`, simple},
		{"password", `var password string = "§"`, simple},
		{"password", `'password' => '§',`, simple},
		{"password", "mysql --password=§ db", simple},
		{"password", "Server=db;Pwd=§;Port=1", simple},
		{"password", "/login?password=§&next=1", simple},
		{"password", `smtp.login(user, "§")`, simple},
		{"password", "\xff\xfe PASSWORD=§ \xc3", simple},
		{"password", "  POSTGRES_PASSWORD: §\n", "mypassword"},
		{"password", "  RABBITMQ_DEFAULT_PASS: §\n", simple},
		{"password", "spring.mail.password = §", "mailpass"},
		{"password", "X: ${DB_PASSWORD:-§}", simple},
		{"password", "x=${db.password:§}", "swordfish"},
		{"password", "- name: DB_PASSWORD\r\n  value: §\r\n", "swordfish"},
		{"password", `{"name": "DB_PASSWORD", "value": "§"}`, simple},
		{"password", `<add key="SmtpPassword" value="§"/>`, simple},
		{"password", "<server><password>§</password></server>", simple},
		{"password", "define('DB_PASSWORD', '§');", simple},
		{"password", `source.setPassword("§");`, simple},
		{"password", `  storePassword "§"`, simple},
		{"password", "CREATE ROLE a PASSWORD '§' LOGIN", simple},
		{"password", "CREATE USER a IDENTIFIED BY '§';", simple},
		{"password", "ENV DB_PASSWORD §", "swordfish"},
		{"password", "redis-server --requirepass § --port 1", simple},
		{"password", "tool --password § -v", simple},
		{"password", "mysql -uroot -p§ app", simple},
		{"password", "docker login -u a -p § example.com", simple},
		{"password", "sshpass -p '§' ssh -p 2222 host", simple},
		{"password", `get(url, auth=("a", "§"))`, simple},
		{"password", `"root:§@tcp(db:3306)/app"`, simple},
		{"password", "jdbc:oracle:thin:a/§@db:1521:x", simple},
		{"url-password", `"postgres:\/\/app:§@db\/x"`, simple},
		{"env-secret", "SECRET_KEY = '§'", "django-insecure-" + "k(2v!x$8@w^p+3m)r&n=5t_y*7u%c#"},
		{"env-secret", `SECRET_KEY = os.getenv("SECRET_KEY", "§")`, "keyboardcat"},
		{"env-secret", "app.config['SECRET_KEY'] = '§'", "keyboardcat"},
		{"env-secret", "  JWT_SECRET: §\n", "keyboardcat"},
		{"env-secret", "jwt.secret=§", "keyboardcat"},
		{"env-secret", "  client-secret: §\n", simple + "-abc"},
		{"env-secret", `"os.environ[\"API_KEY\"] = \"§\"\n"`, randomText(10, 32)},
		{"env-secret", `"{\"apiKey\":\"§\"}"`, randomText(10, 32)},
		{"env-secret", "- name: API_TOKEN\n  value: §", randomText(10, 32)},
		{"env-secret", "JWT_SECRET=§", "keyboardcat"},
		{"known-secret", "x§y", "xK9mQ2vL7pR4"},
		{"github-pat", "[REDACTED:§]", "ghp_" + randomText(1, 36)},
	}
	r := New("", "short", " xK9mQ2vL7pR4\n")
	for _, tt := range tests {
		t.Run(tt.text, func(t *testing.T) {
			clean, found := check(t, r, strings.Replace(tt.text, "§", tt.secret, 1))
			line := 1 + strings.Count(before(tt.text, "§"), "\n")
			want := strings.Replace(tt.text, "§", "[REDACTED:"+tt.rule+"]", 1)
			if clean != want || len(found) != 1 || found[0] != (Finding{tt.rule, line, line, found[0].Certain}) {
				t.Errorf("got %q %v, want %q", clean, found, want)
			}
		})
	}
}

func TestOrdinaryTextIsKept(t *testing.T) {
	r := New("", "short")
	for text := range strings.SplitSeq(`
Is a short mutex better than a channel here?
golang.org/x/oauth2 v0.36.0 h1:peZ/1z27fi9hUOFCAZaHyrpWG5lwe0RJEEEeH0ThlIs=
password := os.Getenv("PASSWORD")
password = os.environ["PASSWORD"]
PASSWORD = get_secret(name)
PASSWORD=os.getenv("X")
password: process.env.DB_PASSWORD,
password = req.Password
	password = entered
self.password = secret
connect(user=user, password=secret)
Config{Password: password, User: user}
	Password: newPassword2,
	Password string
	password: string;
    password: str
    password: Optional[str] = None
    password: SecretStr
	password: &str,
	password: Option<String>,
password: null
this._password=s._password,l=1
  - /etc/passwd:/etc/passwd:ro
if password == other {
PASSWORD=${DB_PASSWORD}
PASSWORD="$DB_PASSWORD"
PASSWORD=$(cat /run/secret)
PASSWORD=
PASSWORD=<your password>
PASSWORD=your_password_here
password: ${{ secrets.PASSWORD }}
password: "{{ vault_password }}"
password: ********
fmt.Print("Password: ")
log.Printf("password=%s user=%s", p, u)
dsn := "password=" + p + " host=" + h
"password": "Enter your password",
Forgot the password: click the link below.
const SAE_PASSWORD = 0x115
GITHUB_TOKEN=$TOKEN
GITHUB_TOKEN="github_pat_..."
X: ${DB_PASSWORD:?required} ${DB_PASSWORD:-} ${DB_PASSWORD:-$OTHER}
<password>${env.PASSWORD}</password>
<input name="password" value="{{ old }}">
require("DB_USER", "DB_PASSWORD", "host") lookup("DB_PASSWORD", "PGPASSWORD")
checkPassword("short")
use --password instead, or --password PASSWORD
the password "field" is hidden
a library identified by 'name'
mysql -u root -p app; mysql -p$PASSWORD; docker run --name mysql -p3306:3306
docker login -u a --password-stdin example.com
"%s:%s@tcp(%s)/%s"
schema.password = (args) => {
type: hidden ? "password" : "text",
{number:!0,password:!0,range:!0}
Array<{ account: string, password: string}>>;
:param passphrase: (optional) for the key
user_pass = '%s:%s' % (user, p)
OID.CHALLENGE_PASSWORD: "challengePassword",
passwd: compat
SECRET_KEY = 'aws_secret_access_key'
SECRET_KEY = env("SECRET_KEY")
  secretKey: admin-password
  existingSecret: postgres-credentials-v2
clientSecret = oauth2Secret
config.PrivateKey = testRSA2048PrivateKey
var obj1KeysLength = obj1Keys.length;
postgres://user:${PASSWORD}@db/x
postgres://%s:%s@%s/%s
https://user:password@host
https://example.com:8080/a@b ssh://git@host:22 http://[::1]:80 http://h:80?to=a@b
Authorization: Bearer $TOKEN
Authorization: Bearer <token>
Authorization: Bearer YOUR_API_KEY
h.Set("Authorization", "Bearer "+token)
Authorization: Basic authentication is simple
key = ed25519.PrivateKeySize
api_key = settings.provider2.defaultValue
commit 3f786850e387550fdab836ed7e6dc881de23001b
task-management-and-risk-assessment-for-the-disk-subsystem
[REDACTED:password] password=[REDACTED:password] x://[REDACTED:jwt]@h`, "\n") {
		if clean, _ := check(t, r, text); clean != text {
			t.Errorf("%q became %q", text, clean)
		}
	}
}

func TestTerminalEscapes(t *testing.T) {
	const simple, coloured = "hunter" + "2", "\x1b[32mok\x1b[0m\n"
	for text, want := range map[string]string{
		coloured: coloured,
		coloured + "\x1b[36mpassword=\x1b[0m" + simple:          "ok\npassword=[REDACTED:password]",
		"\x1b[01;31m\x1b[Kghp_\x1b[m\x1b[K" + randomText(1, 36): "[REDACTED:github-pat]",
		"\x1b]8;;https://a:" + simple + "@h\x07link\x1b]8;;\x07": "\x1b]8;;https://a:" +
			"[REDACTED:url-password]@h\x07link\x1b]8;;\x07",
	} {
		if clean, _ := check(t, New(), text); clean != want {
			t.Errorf("%q became %q, want %q", text, clean, want)
		}
	}
}

func TestLiteralThatLooksLikeAPlaceholder(t *testing.T) {
	_, found := check(t, New("REDACTED:", "known-secret"), "REDACTED:\nknown-secret")
	if len(found) != 2 {
		t.Errorf("found %v, want two", found)
	}
}

func TestSecretUncoveredByAnother(t *testing.T) {
	id := "AKIA" + strings.ToUpper(randomText(1, 16))
	clean, _ := check(t, New("xK9mQ2vL7pR4"), "xK9mQ2vL7pR4"+id)
	if want := "[REDACTED:known-secret][REDACTED:aws-access-token]"; clean != want {
		t.Errorf("got %q, want %q", clean, want)
	}
}

func TestLatePassesTakeWholeLines(t *testing.T) {
	const text = "a\n+ b c d\r\ne"
	clean, _ := replace(text, merge(text, []secret{{span: span{6, 7}, rule: "r"}}, true), nil)
	if want := "a\n+ [REDACTED:r]\r\ne"; clean != want {
		t.Errorf("got %q, want %q", clean, want)
	}
}

func TestConcurrentUse(t *testing.T) {
	r := New()
	var wg sync.WaitGroup
	wg.Go(r.Warm)
	for seed := range uint64(8) {
		wg.Go(func() {
			clean, _ := r.Redact("npm_" + strings.ToLower(randomText(seed, 36)))
			if clean != "[REDACTED:npm-access-token]" {
				t.Errorf("got %q", clean)
			}
		})
	}
	wg.Wait()
}

// endingContext ends after it has been asked so many times.
type endingContext struct {
	context.Context
	left int
}

func (c *endingContext) Err() error {
	if c.left--; c.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestRedactContextStopsAndReturnsNoText(t *testing.T) {
	dump := strings.Repeat("(1,'ghp_"+randomText(1, 36)+"','password="+randomText(2, 12)+"'),", 5000)
	ctx := &endingContext{t.Context(), 3}
	clean, found, err := New().RedactContext(ctx, dump)
	if !errors.Is(err, context.Canceled) || clean != "" || found != nil {
		t.Errorf("got %d bytes, %d findings and %v", len(clean), len(found), err)
	}
	if ctx.left < -10 {
		t.Errorf("went on for %d steps after the context ended", -ctx.left)
	}
}
