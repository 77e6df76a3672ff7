package checksum_test

import (
	"bytes"
	"crypto/md5"
	"fmt"
	"testing"

	"github.com/dimload/dimload/checksum"
)

func ExampleOf() {
	a := checksum.Of([]byte("1000"), []byte("110"))
	b := checksum.Of([]byte("10001"), []byte("10"))
	fmt.Println(a == b)
	fmt.Println(checksum.Of(nil) == checksum.Of([]byte{}))
	// Output:
	// false
	// false
}

// Stored checksums depend on these bytes. A change needs a new Version.
func TestGoldenEncoding(t *testing.T) {
	long := bytes.Repeat([]byte("x"), 200)
	want := checksum.Sum(md5.Sum(append([]byte("\x04100\x00\x01\x05Zoë\xc9\x01"), long...)))
	if got := checksum.Of([]byte("100"), nil, []byte{}, []byte("Zoë"), long); got != want || checksum.Version != 1 {
		t.Errorf("got %s in version %d, want %s in version 1", got, checksum.Version, want)
	}
}

func TestParse(t *testing.T) {
	sum := checksum.Of([]byte("a"))
	if got, ok := checksum.Parse([]byte(sum.String())); !ok || got != sum {
		t.Errorf("Parse(%s) = %s, %v", sum, got, ok)
	}
	for _, text := range []string{"", "abc", sum.String() + "0", "z" + sum.String()[1:]} {
		if _, ok := checksum.Parse([]byte(text)); ok {
			t.Errorf("Parse(%q) succeeded", text)
		}
	}
}
