package disk

import (
	"testing"
	"testing/synctest"
)

func TestAHolderThatLocksAgainAtOnceGoesBehindAWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Mutex
		served := false
		m.Lock()
		go func() {
			m.Lock()
			defer m.Unlock()
			served = true
		}()
		synctest.Wait()
		m.Unlock()
		m.Lock()
		defer m.Unlock()
		if !served {
			t.Error("the waiter was passed over")
		}
	})
}
