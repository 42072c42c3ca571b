package redact

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/geminiconsult/gemini-consult/internal/text"
)

func forms(t testing.TB, path string) (all []string) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		if !strings.HasPrefix(line, "# ") {
			all = append(all, strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "⏎", "\n"))
		}
	}
	return all
}

func TestSecretsInEveryForm(t *testing.T) {
	for _, form := range forms(t, "testdata/secrets.txt") {
		for _, value := range []string{
			randomText(1, 20), "Tr0ub4dor" + "-x9", "Winter" + "2031!", "blue-otter" + "-lamp-42",
		} {
			for _, lineEnd := range []string{"\n", "\r\n"} {
				text := strings.NewReplacer("§", value, "\n", lineEnd).Replace(form + "\n")
				if clean, _ := check(t, New(), text); containsAny(clean, value[:5], value[len(value)-5:]) {
					t.Errorf("sent %q", clean)
					break
				}
			}
		}
	}
}

func TestLabelsAndRoutesAreKept(t *testing.T) {
	for _, text := range forms(t, "testdata/ordinary.txt") {
		if clean, _ := check(t, New(), text); clean != text {
			t.Errorf("%q became %q", text, clean)
		}
	}
}

func TestPasswordsOfPlainWords(t *testing.T) {
	for _, form := range []string{
		"password: correct horse battery staple", "  db_password = correct horse battery staple\r",
		"admin_password: Staple",
		`api_password = "Staple"`, `secret = "Staplegun"`, `password = "Win2019StaplePass"`,
	} {
		if clean, _ := check(t, New(), form+"\n"); text.Mentions(clean, "horse", "staple") {
			t.Errorf("sent %q", clean)
		}
	}
}

func TestACapitalisedWordIsAPasswordUnlessItMeansPassword(t *testing.T) {
	for _, form := range []string{
		`password = "§"`, `{"password": "§"}`, "db:\n  password: §", `password: '§'`, "<password>§</password>",
		`<user name="a" password="§"/>`, `const password = '§';`, `{ wifiPassword: "§" }`, "passphrase = §",
		"password: >-\n  §", "db:\n  password:\n    §", "password = \"\"\"\n§\n\"\"\"", `pwd = "§"`,
		"user: bob\npass: §",
	} {
		for word, secret := range map[string]bool{
			"Porcupine": true, "SWORDFISH": true, "Blue-otter": true, "Sandiego": true,
			"Password": false, "Passwort": false, "Mot de passe": false, "Wachtwoord": false, "Clave": false,
			"Benutzerkennwort": false, "Hasło": false, "Senha atual": false, "Enter password": false,
		} {
			text := strings.Replace(form, "§", word, 1) + "\n"
			if clean, _ := check(t, New(), text); strings.Contains(clean, word) == secret {
				t.Errorf("%q became %q", text, clean)
			}
		}
	}
}

func TestAnOrdinaryWordIsNotAKnownSecret(t *testing.T) {
	for _, word := range []string{"placeholder", "PLACEHOLDER", "Anything", "changeme"} {
		if clean, found := check(t, New(word), "<input "+word+`="City">`); len(found) > 0 {
			t.Errorf("got %q", clean)
		}
	}
	for literal, certain := range map[string]bool{
		"not-needed": false, "12345678": false, "test1234": false, randomText(1, 20): true,
	} {
		if _, found := check(t, New(literal), "use "+literal); len(found) != 1 || found[0].Certain != certain {
			t.Errorf("%s: found %v", literal, found)
		}
	}
}

// The shortcut for names in prose must not pass over a value that is only letters, or is far away.
func TestSecretsAmongPlainWords(t *testing.T) {
	const letters = "qWeRtYuIoP" + "aSdFgHjKlZ"
	words := strings.Repeat("and some more words ", 5)
	for form, value := range map[string]string{
		"the password is § " + words:                   letters,
		"ENV DB_PASSWORD § " + words:                   "swordfish",
		"the password for " + words + "is §":           "hunter" + "2",
		"password" + strings.Repeat(" ", 80) + `= "§"`: "swordfish",
	} {
		if clean, _ := check(t, New(), strings.Replace(form, "§", value, 1)); strings.Contains(clean, value) {
			t.Errorf("sent %q", clean)
		}
	}
}

func TestAPasswordOfSeveralCapitalisedWords(t *testing.T) {
	for _, text := range []string{
		`password = "Porcupine Tree"`, `{"password": "Porcupine tree"}`, "db:\n  password: Porcupine Tree House\n",
		`{"user":"Admin","pass":"Porcupine"}`, `{Username: "admin", Pass: "Porcupine Tree"}`,
	} {
		if clean, _ := check(t, New(), text); strings.Contains(clean, "Porcupine") {
			t.Errorf("%q became %q", text, clean)
		}
	}
}

func TestARandomValueIsNeverTakenForCode(t *testing.T) {
	for text, secret := range map[string]string{
		"db: {password: %s, user: bob}": "Xk9f.Q2mZp7Lw4", "The password: %s.": "Xk9f.Q2mZp7Lw4",
		"api_key := %s": "9f8Kq2LmZx7Pw4Rt8Vb3Nc6Hd1Js5Ya0", "password => %s": "Tr0ub4dor3xQ9",
		`wifi.connect("%s")`: "Xk9fQ2mZp7Lw4", `password = "%s"`: "Int2024",
		"password: %s": "Xk9fQ2(mZp7Lw4", "db_password: %s": "Xk9fQ2<mZp7Lw4", "password = %s": "Xk9fQ2mZ[p7Lw4",
		"secret: %s": "//9f8Kq2LmZx7Pw4Rt8Vb3Nc6Hd1Js5Ya0", "DB_PASSWORD=%s": "Xk9fQ2mZp7Lw4{",
		"db.password=%s": "xK9m<Qz7?Lp8vR", "  DB_PASSWORD: %s": "aB3x(9Zq:Lm7Tw2",
		"admin_password: %s": "MyS3cret(Passw0rd", "root_password: %s": "xK9mQz7Lp8vR(ab",
		"mysql -uroot -p'%s' db": "-xK9mQ2vL7p", "sshpass -p %s;dir=${HOME}": "swordfish",
		`["curl","-u","me@corp.com:%s",url]`: "Hunter22", `CMD ["curl","-u","${USER}:%s"]`: "Hunter22",
		`["curl", "--user", "{{user}}:%s"]`: "Hunter22", `["sshpass","-p","%s"]`: "Hunter;22",
		`{"aws_secret_access_key": "%s"}`: "+J3/awuyanC5cHueXk9fQ2mZp7Lw4Rt8Vb3Nc6H+",
		`{"password": "%s"}`:              "+xK9mQ2vL7p+", "DB_PASSWORD=%s\x00X=${Y}": "hunter22",
		`sh -c 'sshpass -p '"'"'%s'"'"' ssh h'`: "Hunter22", `iex "sqlcmd -U sa -P ""%s"" -Q x"`: "Hunter22",
		`EXEC xp_cmdshell 'bcp t out f -P ''%s'''`: "Hunter22", `["curl", "-u ", "me:%s"]`: "Hunter22",
		`db_password = "%s"`: "^1.2xK9mQ2vL7p", "old_password: %s": "xK9.mQ2(vL).7p",
		"PASSWORD=%s\x01X=${Y}": "Hunter22", "PASSWORD=%s\fX=${Y}": "Hunter22",
		"mysql -pHunter22;mysql -p%s": "Other333", `secret = "%s"`: "+J3/awuyanC5cHue", `pwd = "%s"`: "+Welcome123",
		"const password = process.env.DB_PW||'Tr0ub4dor %s';": "3x",
		"Server=db:1433;Password=%s;Host=a:1":                 "xK9m(Qz7Lp8vR", "db.secret: %s": "xK9m!(Qz7Lp8vR",
	} {
		if clean, _ := check(t, New(), fmt.Sprintf(text, secret)); strings.Contains(clean, secret) {
			t.Errorf("%q was kept", clean)
		}
	}
}

// missedPasswords returns how many of 1,000 generated passwords of 16 characters leave six characters in a row.
func missedPasswords(form, symbols string) (missed int) {
	rng := rand.New(rand.NewPCG(1, 2))
	alphabet := alnum + symbols
	for range 1000 {
		password := make([]byte, 16)
		for i := range password {
			password[i] = alphabet[rng.IntN(len(alphabet))]
		}
		clean := New().Clean(strings.Replace(form, "§", string(password), 1) + "\n")
		for at := 0; at+6 <= len(password); at++ {
			if strings.Contains(clean, string(password[at:at+6])) {
				missed++
				break
			}
		}
	}
	return missed
}

// A few generated passwords are words or well-formed code by chance, so the test allows a small share of misses.
func TestGeneratedPasswordsWithSymbols(t *testing.T) {
	for form, allowed := range map[string]int{
		"password: §": 20, "DB_PASSWORD=§": 20, "password = §": 20, "db.password=§": 25, "secret: §": 20,
		`password = "§"`: 5, "x://u:§@h": 5, "mysql -p'§'": 20, "tool --password § -v": 35, "The password is §": 35,
	} {
		for _, symbols := range []string{"!@#$%^&*", "!@#$%&*()-_=+[]{}<>:?"} {
			missed := missedPasswords(form, symbols)
			t.Logf("%s with %s: %d of 1000 missed", form, symbols, missed)
			if missed > allowed {
				t.Errorf("%s: more than %d missed", form, allowed)
			}
		}
	}
}

func TestSymbolsDoNotMakeAPasswordCode(t *testing.T) {
	for _, password := range []string{
		"xK9(mQ2]vL7p", "xK9${mQ2vL7p", "^xK9mQ2vL7p!", "[xK9mQ2)vL7p", "=xK9mQ2#vL7p", "xK9<?mQ2vL7p", "xK9m'Q2!vL7p",
		"xK9;mQ2!vL7p", ")xK9mQ2!vL7p",
	} {
		for _, form := range []string{"password: §", "DB_PASSWORD=§", `password = "§"`, "tool --password § -v"} {
			text := strings.Replace(form, "§", password, 1)
			if clean, _ := check(t, New(), text); containsAny(clean, "xK9", "vL7p") {
				t.Errorf("%q became %q", text, clean)
			}
		}
	}
}

func TestCodeWithDigitsIsNotTakenForARandomValue(t *testing.T) {
	for _, code := range []string{
		`token = base64.b64encode(f"{u}:{p}".encode())`, "token = base64.b64encode(user + b':' + pw)",
		"secret = k8sClient.CoreV1().Secrets", "password = pbkdf2Sha256(await read())", "password = db2Cfg->pw1 + x",
		"ExtKeyUsage: []x509.ExtKeyUsage{\n", "const secretAccessKey = s3Config?.s3SecretKey;",
		`"Password="+txtPwd.Text+";"`, `console.log("token:",res.data.jwtId,"x")`, "if(token==0)return;",
		"if(password==pw2){", "$password = $env:dbPwd", "password: %DB2_PW%", `password: "%(db2_pw)s"`,
		"password: ${K8S_DB_PW}_x", "PASSWORD=$(md5sum x)", "mysql -uroot -p$MYSQL_PWD;exit",
		"token = m[1].toUpperCase();", "secret = sha256.Sum256(b)[:]", "token = h2.Sum(nil)[:n]",
		"password = args[0].toStr()", `"jsonwebtoken": "^9.0.0-beta.1"`, "unzip -P=$ZIP_PW a.zip",
		`"generate-password": "^1.7.x"`, `"acme/secret": "^1.0@dev"`, `"acme/secret": "^1.0.0+build5"`,
		"token = uint8(v1)", "password = x.charAt(0)", "password: ${db2Pwd}", "secret = decode2(`a b`)",
		"let secret_key = secp256k1::ONE_KEY;", "pub type SecretKey = ed25519::Ed25519SecretKey;",
	} {
		if clean, _ := check(t, New(), code); clean != code {
			t.Errorf("%q became %q", code, clean)
		}
	}
}

func TestUnusualPasswordsAreReplacedWhole(t *testing.T) {
	for form, passwords := range map[string][]string{
		"DB_PASSWORD=§":       {"it's9me", `Hpol"qow7VDasYny`, "pässwörd!", "correct horse battery"},
		"password: §":         {"crèmebrûlée", "CgExx'lUsxaUay5E", "kSF)R}t#A]c"},
		`password = "§"`:      {"Mötörhead", `M')\WLF,rx`},
		"db.password==§":      {"abcdef", "xK9mQ2vL7p"},
		"12| password: §":     {"correct horse battery"},
		"x://u:§@h/db?to=a@b": {"ab/cd", "#swordfish", "Passport#1", "/xK9mQ2vL7p", "6#LHVvY62z", "a?b#c/d"},
		"x://u:§@h":           {"it's9me", "p@s'w0rd"},
		"x://git@a.com:§@h":   {"xK9mQ2vL7p"},
	} {
		for _, password := range passwords {
			clean, found := check(t, New(), strings.Replace(form, "§", password, 1))
			if len(found) != 1 || clean != strings.Replace(form, "§", placeholderPrefix+found[0].Rule+"]", 1) {
				t.Errorf("%q in %q became %q", password, form, clean)
			}
		}
	}
}

func TestTextAfterAPasswordIsKept(t *testing.T) {
	for _, form := range []string{
		"PGPASSWORD=§ psql -h db", "PASSWORD=§ some-command now", `run("PASSWORD=§", "next")`, `password=§";`,
		`{"password":§,"user":"bob"}`, `setenv("PASSWORD", value="§")`,
	} {
		clean, _ := check(t, New(), strings.Replace(form, "§", "hunter"+"22", 1))
		if want := strings.Replace(form, "§", "[REDACTED:password]", 1); clean != want {
			t.Errorf("got %q, want %q", clean, want)
		}
	}
}

func TestAQuoteOrAComparisonDoesNotHideAPassword(t *testing.T) {
	for _, form := range []string{
		`{"a":"` + strings.Repeat("x ", 300) + `","env":["DB_PASSWORD=§","HOME=${HOME}"]}`, "It's 'password=§'.",
		"<add connectionString=\"Server=x;\n  Password=§\"/>", `if (ADMIN_PASSWORD=="§") {`, `if (PASSWORD!=="§")`,
		`Variable.get("DB_PASSWORD", default_var="§")`, `setenv("DB_PASSWORD", value = "§")`,
	} {
		clean, _ := check(t, New(), strings.Replace(form, "§", "sword"+"fish", 1))
		if want := strings.Replace(form, "§", "[REDACTED:password]", 1); clean != want {
			t.Errorf("got %q, want %q", clean, want)
		}
	}
}

func TestTheTextAfterATemplateOrAGitAddressIsKept(t *testing.T) {
	for _, line := range []string{
		"url: https://${{ secrets.GH_TOKEN }}@github.com/OWNER/STORAGE-REPO-NAME.git",
		"git+ssh://git@github.com:org/repo.git@v1.2.3", "django-password==1.2.3", "password = user_input",
	} {
		if clean, _ := check(t, New(), line); clean != line {
			t.Errorf("%q became %q", line, clean)
		}
	}
}
