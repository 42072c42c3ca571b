package complaint

import "strings"

// translatedSigns cover Spanish, Portuguese, French, German, Italian, Russian,
// Chinese, Japanese and Korean. The labelled prompts are nearly all English, so
// these weights stay close to their priors.
func translatedSigns() []sign {
	list := func(languages ...string) []string { return strings.Split(strings.Join(languages, "|"), "|") }
	return []sign{
		{name: "fails, not in English", prior: 4.5, atEnd: true, literals: list(
			"no funciona|no funcionó|sigue sin|sigue fallando|sigue igual|mismo error|no aparece|está mal|"+
				"da error|da un error",
			"não funcion|nao funcion|ainda não|mesmo erro|deu erro|dando erro|não aparece|está errado|"+
				"não está funcionando",
			"marche pas|fonctionne pas|marche plus|fonctionne plus|toujours pas|même erreur|j'ai une erreur|"+
				"s'affiche pas",
			"funktioniert nicht|geht nicht|klappt nicht|immer noch nicht|nicht funktioniert|gleiche fehler|"+
				"gleicher fehler|ist falsch",
			"non funziona|stesso errore|è sbagliato",
			"не работает|не сработал|не помогло|та же ошибка|сломал|не отображ|неправильно|всё ещё не|все еще не",
			"还是不|还是没|还是有|還是不|還是沒|仍然不|仍然没|依然不|报错|報錯|不对|不對|没有生效|没生效|不生效|没反应|没有反应|不工作|搞错|失败了|出错了|没有显示",
			"動かない|動きません|動いていない|動いてない|直ってない|直っていない|治ってない|エラーが出|エラーがで|エラーにな|表示されない|表示されません|表示されていない",
			"反映されない|反映されてい|うまくいかな|変わらない|変わってない|違います|そうじゃな|間違って|おかしい|失敗して|失敗しま",
			"여전히|안 돼|안돼|안됨|안 됨|안되는데|안 되는데|안되네|안나와|안 나와|안보여|안 보여|에러가|오류가|에러 발생|오류 발생|작동하지 않|동작하지 않|잘못",
		)},
		{name: "names a fault, not in English", prior: 1.8, literals: list(
			"erreur|fehler|errore|ошибк",
			"错误|錯誤|失败|无法|不行|还是|没有",
			"エラー|失敗|まだ|違う|できない|ていない|てない|されない",
			"에러|오류|실패|아직|아니|않",
		)},
	}
}
