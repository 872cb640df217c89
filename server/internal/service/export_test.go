package service

const MinSpare = minSpare

// Held returns how many IDs the issuer's node holds of each sequence for which it keeps a buffer.
func (i Issuer) Held() map[string]int64 {
	held := map[string]int64{}
	for name, buffer := range i.s.ids.buffers.Range {
		held[name.(string)] = buffer.(*idBuffer).held
	}
	return held
}

// Of returns the issuer of another generator.
func (i Issuer) Of(name string) Issuer { return Issuer{generator{i.s, name}, i.payer, i.token} }
