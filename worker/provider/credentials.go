package provider

import "regexp"

var (
	userInfo = regexp.MustCompile(`(://)[^/\s]*@`)
	token    = regexp.MustCompile(`(https?://[^\s"']*?)/t/[^/\s"']+`)
	query    = regexp.MustCompile("(https?://[^\\s\"'?]*)\\?[^\\s\"'`)]*")
)

// StripCredentials takes passwords, conda tokens and signed queries out of the URLs in a text.
func StripCredentials(text string) string {
	return query.ReplaceAllString(token.ReplaceAllString(userInfo.ReplaceAllString(text, "$1"), "$1"), "$1")
}
