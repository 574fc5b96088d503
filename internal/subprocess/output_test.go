package subprocess

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestOutputKeepsHeadAndTailHoweverItIsWritten(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	for _, size := range []int{0, HeadBytes, HeadBytes + TailBytes, HeadBytes + TailBytes + 1, 5 << 20} {
		all := make([]byte, size)
		_, _ = random.Read(all)
		for i := range all {
			all[i] %= utf8.RuneSelf // A gap also takes what may be part of a character.
		}
		var output Output
		for rest := all; len(rest) > 0; {
			n, _ := output.Write(rest[:1+rand.New(random).IntN(min(len(rest), 1<<20))])
			rest = rest[n:]
		}
		kept := output.Bytes()
		if size <= HeadBytes+TailBytes && !bytes.Equal(kept, all) {
			t.Errorf("%d bytes were not kept whole", size)
		}
		if !bytes.HasPrefix(kept, all[:min(size, HeadBytes)]) || !bytes.HasSuffix(kept, all[max(0, size-TailBytes):]) {
			t.Errorf("of %d bytes, the head or the tail is missing", size)
		}
		if len(kept) > HeadBytes+TailBytes+100 {
			t.Errorf("of %d bytes, %d were kept, which is too many", size, len(kept))
		}
	}
}

func TestAGapCutsNoCharacter(t *testing.T) {
	for shift := range 4 {
		var output Output
		_, _ = output.Write([]byte(strings.Repeat("a", shift) + strings.Repeat("😀", HeadBytes+TailBytes) + strings.Repeat("z", shift)))
		head, rest, _ := strings.Cut(string(output.Bytes()), "\n")
		gap, tail, _ := strings.Cut(rest, "\n")
		want := fmt.Sprintf("[gpumatrix left out %d bytes here]", output.Total()-int64(len(head)+len(tail)))
		if !utf8.ValidString(head+tail) || gap != want || len(head+tail) < HeadBytes+TailBytes-6 {
			t.Errorf("with a shift of %d, %q, %q and %q meet", shift, head[len(head)-4:], gap, tail[:4])
		}
	}
}
