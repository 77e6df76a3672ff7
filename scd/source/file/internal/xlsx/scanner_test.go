package xlsx

import (
	"bufio"
	"encoding/xml"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// oddName is one that namespaces do not allow.
var oddName = regexp.MustCompile(`(^|[^[:alnum:]]):|:([^[:alnum:]]|$)`)

// FuzzScanner checks the fast path against encoding/xml alone, on all that the
// latter accepts. The small buffer puts its end inside every kind of token.
func FuzzScanner(f *testing.F) {
	f.Add(`<?xml version="1.0"?><x:row r="1" x14ac:dy="0.25"><c r='A1'/><c t="s" ><v>1</v></c><c /><t xml:space="preserve"> a </t></x:row>`)
	f.Add("<a b=\"&lt;/\">&#233;\r\n<![CDATA[<b>]]>c<!-- <d> --><e\nf=\"g\"/></a >")
	f.Fuzz(func(t *testing.T, content string) {
		if oddName.MatchString(content) {
			return
		}
		var want []string
		text := ""
		for d := xml.NewDecoder(strings.NewReader(content)); ; {
			token, err := d.Token()
			if err == io.EOF { //nolint:errorlint // as encoding/xml documents
				break
			}
			switch token := token.(type) {
			case nil:
				return
			case xml.CharData:
				text += string(token)
			case xml.StartElement:
				tag := text + "<" + token.Name.Local
				for _, a := range token.Attr {
					tag += fmt.Sprintf(" %s=%s", a.Name.Local, a.Value)
				}
				want, text = append(want, tag), ""
			case xml.EndElement:
				want, text = append(want, text+"</"+token.Name.Local), ""
			}
		}
		for _, size := range []int{16, 4096} {
			x := &scanner{book: &Book{ctx: t.Context()}, content: io.NopCloser(strings.NewReader(content))}
			x.buffered = bufio.NewReaderSize(x, size)
			var got []string
			for x.next() == nil {
				tag := fmt.Sprintf("%s</%s", x.text, x.name)
				if x.opening {
					tag = fmt.Sprintf("%s<%s", x.text, x.name)
					for _, a := range x.attributes {
						tag += fmt.Sprintf(" %s=%s", a.name, a.value)
					}
				}
				got = append(got, tag)
			}
			if !slices.Equal(got, want) {
				t.Fatalf("got  %q\nwant %q", got, want)
			}
		}
	})
}
