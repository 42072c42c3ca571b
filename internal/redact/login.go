package redact

import (
	"regexp"
	"strings"
)

// opensArguments matches what opens the arguments in Credentials::new(, auth = (, 'auth' => [ or Ruby's login 'app'.
var opensArguments = regexp.MustCompile(
	`^(?:(?:(?:::|\.)(?:new|of|create|basic|load))? ?\(|["']? ?(?:=>|[=:]) ?[(\[]| ["'])`)

// loginKeywords are in the names of the functions that take a password or a key.
var loginKeywords = strings.Fields(`login log_in logon signin sign_in auth connect credential password pdo
	mysqli sequelize ldap_bind simple_bind wifi.begin smtp.start jwt.sign jwt.verify jwt.encode jwt.decode
	hmac secretkey securitykey keystore bcrypt.hash hashpw password_hash fernet cookieparser`)

// readLoginCall finds the first password among the arguments of a call that signs in, connects
// or signs, such as getConnection(url, "app", "value"). The next pass finds any other.
func readLoginCall(input string, keyword span) (span, bool) {
	end := skip(input, keyword.end, maxName/2, isWord)
	opening := opensArguments.FindString(ahead(input, end, maxName))
	if opening == "" {
		return span{}, false
	}
	function := strings.Join(splitWords(input[skipBack(input, keyword.start, maxName, isWord):end]), "")
	// These take a user and then a password, so even a plain word in last place is a password.
	endsInPassword := hasAnySuffix(function, "login", "authenticate", "basicauth", "getconnection", "credential",
		"credentials", "userpassword") || function == "auth"
	if !endsInPassword && end > keyword.end && !hasAnySuffix(function, "connect", "connection", "authentication",
		"token", "user", "spec", "binds", "sync") {
		return span{}, false
	}
	start, stops := end+len(opening), ";"
	if isQuote(input[start-1]) {
		start, stops = start-1, ";\n"
	}
	for _, value := range stringsFrom(input, start, stops) {
		literal := value.in(input)
		has := strengthOf(literal)
		if has == harmless || isIdentifier(literal) && has < random {
			continue
		}
		// The first argument is usually a user, so it counts only if it stands out. The first argument of connect
		// is a host, so it counts only if it is random.
		left := strings.TrimRight(input[start:value.start-1], " \t\r\n@b")
		follows := strings.HasSuffix(left, ",")
		isHost := strings.Contains(function, "connect") && !strings.Contains(left, ",") && has < random
		isLast := strings.HasPrefix(strings.TrimLeft(ahead(input, value.end, maxName), "\\\"' \t\r\n"), ")")
		if follows && endsInPassword && isLast || has >= mixed && (follows || standsOut(literal) && !isHost) {
			return value, true
		}
	}
	return span{}, false
}

const (
	// arguments matches the rest of a command's name, and its arguments up to the one wanted.
	arguments = `[\w.-]*(?:["', ](?:[^\r\n|;&]|\\\r?\n)*?)??["', ]+`
	// commandWord matches an argument, and captures it without its quotes. Outside quotes, a semicolon ends it.
	commandWord = `(?:["']([^\s"'\x60-][^\s"'\x60]{3,})|([^\s"'\x60;-][^\s"'\x60;]{3,}))`
)

// addCommandRules calls password with each way in which a command or a statement
// takes a password without naming it.
func addCommandRules(password func(regex string, keywords ...string)) {
	flag := func(flag string, commands ...string) {
		password(`(?:`+strings.Join(commands, "|")+`)`+arguments+flag+commandWord, commands...)
	}
	// gap separates a flag from its value. It leaves the value's opening quote to commandWord, but skips any
	// extra quotes before it, as in ""value"".
	const gap = `(?:["', =]*[, =])?["']*?`
	// These take the password directly after -p, so it may start with a hyphen.
	password(`(?:mysql|mariadb|7z|unrar)`+arguments+`-p(?:["']([^\s"'\x60]{4,})|([^\s"'\x60;]{4,}))`,
		"mysql", "mariadb", "7z", "unrar")
	flag(`-p`+gap, "sshpass", "docker login", "podman login", "registry login", "az login", "oc login", "cf login",
		"mongosh", "mongo ", "mongodump", "mongorestore", "mongoimport", "mongoexport",
		"cqlsh", "cypher-shell", "useradd", "usermod", "twine")
	//nolint:misspell // the MQTT broker
	flag(`-P`+gap, "sqlcmd", "bcp", "osql", "isql", "mosquitto_", "ipmitool", "zip ", "unzip")
	flag(`-a`+gap, "redis-cli", "valkey-cli", "redis-benchmark")
	flag(`-w`+gap, "ldapsearch", "ldapadd", "ldapmodify", "ldapdelete", "ldapwhoami", "add-generic-password")
	flag(`(?:-k |-pass\w* ["']?pass:)`, "openssl")
	flag(`-N `, "ssh-keygen")
	flag(`(?:-b|--body) `, "gh secret set")
	flag(`(?:-u|-U|-a|--user|--proxy-user|--auth)`+gap+`[^\s:%,]*[:%,]`, "curl", "http ", "lftp", "smbclient",
		"rpcclient")
	flag(`\w+/`, "sqlplus", "expdp", "impdp")
	password(`(?:htpasswd -\w*b\w* (?:-\w+ )*(?:\S*[./]\S* )?|net user |rabbitmqctl (?:add_user|change_password) )\S+ `+
		commandWord, "htpasswd", "net user", "rabbitmqctl")
	password(`(?:echo|printf) (?:-n )?["']?(?:\w+:)?([^\s"']{4,})["']? *\| *`+
		`(?:sudo -S|(?:sudo )?(?:chpasswd|passwd)|[^\n|]*--(?:password-stdin|with-token))`, "echo ", "printf ")
	password(`(?i)ConvertTo-SecureString (?:-\w+ )*["']([^"'\r\n]{4,})["']`, "convertto-securestring")
	password(`(?i:IDENTIFIED (?:WITH \w+ )?BY )`+
		`(?:["']([^\s"']*[\d!@#][^\s"']*)|([a-zA-Z]+\d\w*)[\s;])|`+
		`IDENTIFIED (?:WITH \w+ )?BY ["']([^"'\r\n]{4,})`, "identified ")
	password(`(?:vault login |AUTH (?:\w+ )?|net use [^\r\n]*?/user:\S+ )`+
		`([^\s"'\x60=-][^\s"'\x60=]*\d[^\s"'\x60=]*)(?:\r?\n|$)`, "vault login ", "auth ", "net use ")
	password(`(?:btoa|Buffer\.from|b64encode|base64_encode)\(b?["'][\w@.-]{2,}:([^\s"':]{4,})["']`, "btoa(",
		"buffer.from(", "b64encode(", "base64_encode(")
	password(`- value: ["']?([^\s"']{4,})["']?\r?\n[-+]? +name: \w*(?:PASSWORD|SECRET|TOKEN|API_KEY)\s`, "- value: ")
	password(`USERPWD, ?["'][^\s:]*:([^\s"']{4,})`, "userpwd")
	password(`oracle:thin:\w{1,40}/([^\s"'@]{4,})@`, "oracle:thin:")
}
