package redact

import "strings"

// readLoginCall finds the password among the arguments of a call that signs in,
// connects or signs, such as getConnection(url, "app", "value").
func readLoginCall(text string, keyword span) (best span, ok bool) {
	end := skip(text, keyword.end, maxName/2, isWord)
	open := end
	if hasAnyPrefix(text[end:], "::new(", ".new(", ".of(", ".create(", ".basic(") {
		open += strings.IndexByte(text[end:], '(')
	}
	open = skip(text, open, len(" = "), isOneOf(" =:")) // auth = ("app", "value")
	if open == len(text) || text[open] != '(' && (text[open] != '[' || open == end) {
		return span{}, false
	}
	function := strings.Join(splitWords(text[skipBack(text, keyword.start, maxName, isWord):end]), "")
	// These take a user and then a password, so that even a plain word is one.
	endsInPassword := hasAnySuffix(function, "login", "authenticate", "basicauth", "getconnection", "credential", "credentials", "userpassword") || function == "auth"
	if !endsInPassword && end > keyword.end && !hasAnySuffix(function, "connect", "connection", "authentication", "token", "user", "spec", "binds") {
		return span{}, false
	}
	for _, value := range stringsFrom(text, open+1, ";") {
		left := text[open+1 : value.start-1]
		if !strings.HasSuffix(strings.TrimRight(left, " \t\r\n@"), ",") && (left != "" || function != "auth" && !strings.Contains(function, "secretkey")) {
			continue
		}
		literal := value.in(text)
		has := strengthOf(literal)
		isLast := left != "" && endsInPassword && endsCall(text, value) && strings.Count(left, "(") == strings.Count(left, ")") && !strings.Contains(literal, " ")
		if (has >= mixed && !isIdentifier(literal) || has == weak && isLast) && (isLast || entropy(literal) > entropy(best.in(text))) {
			best, ok = value, true
		}
	}
	return best, ok
}

const (
	// arguments matches the rest of a command's name, and its arguments up to the one wanted.
	arguments = `[\w.-]*(?:["', ](?:[^\r\n|;&]|\\\r?\n)*?)??["', ]+`
	// commandWord matches an argument, and captures it without its quotes.
	commandWord = `["']?([^\s"'\x60;-][^\s"'\x60;]{3,})`
)

// commandRules find the passwords that commands and statements take without naming them.
func commandRules() []rule {
	password := func(regex string, keywords ...string) rule {
		return rule{id: "password", read: atWordStart(matching(regex)), keywords: keywords, rank: rankContext}
	}
	flag := func(flag string, commands ...string) rule {
		return password(`(?:`+strings.Join(commands, "|")+`)`+arguments+flag+commandWord, commands...)
	}
	const gap = `["', =]*`
	return []rule{
		password(`(?:mysql|mariadb|7z|unrar)`+arguments+`-p["']?([^\s"'\x60:;]{4,})(?:[\s"'\x60;]|$)`, "mysql", "mariadb", "7z", "unrar"),
		flag(`-p`+gap, "sshpass", "docker login", "podman login", "registry login", "az login", "oc login", "cf login", "mongosh", "mongo ",
			"mongodump", "mongorestore", "mongoimport", "mongoexport", "cqlsh", "cypher-shell"),
		flag(`-P`+gap, "sqlcmd", "bcp", "osql", "isql", "mosquitto_", "ipmitool", "zip ", "unzip"),
		flag(`-a`+gap, "redis-cli", "valkey-cli", "redis-benchmark"),
		flag(`-w`+gap, "ldapsearch", "ldapadd", "ldapmodify", "ldapdelete", "ldapwhoami", "add-generic-password"),
		flag(`(?:-k |-pass\w* ["']?pass:)`, "openssl"),
		flag(`-N `, "ssh-keygen"),
		flag(`(?:-b|--body) `, "gh secret set"),
		flag(`(?:-u|-U|-a|--user|--proxy-user|--auth)`+gap+`[^\s:%,]*[:%,]`, "curl", "http ", "lftp", "smbclient", "rpcclient"),
		flag(`\w+/`, "sqlplus", "expdp", "impdp"),
		password(`(?:htpasswd -\w*b\w* (?:-\w+ )*(?:\S*[./]\S* )?|net user |rabbitmqctl (?:add_user|change_password) )\S+ `+commandWord, "htpasswd", "net user", "rabbitmqctl"),
		password(`(?:echo|printf) (?:-n )?["']?(?:\w+:)?([^\s"']{4,})["']? *\| *(?:sudo -S|(?:sudo )?(?:chpasswd|passwd)|[^\n|]*--(?:password-stdin|with-token))`, "echo ", "printf "),
		password(`(?i)ConvertTo-SecureString (?:-\w+ )*["']([^"'\r\n]{4,})["']`, "convertto-securestring"),
		password(`(?:IDENTIFIED (?:WITH \w+ )?BY |identified (?:with \w+ )?by )(?:["']([^\s"']*[\d!@#][^\s"']*)|([a-zA-Z]+\d\w*)[\s;])|IDENTIFIED (?:WITH \w+ )?BY ["']([^"'\r\n]{4,})`, "identified "),
		password(`oracle:thin:\w{1,40}/([^\s"'@]{4,})@`, "oracle:thin:"),
	}
}
