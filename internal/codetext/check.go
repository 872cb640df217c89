package codetext

// Check says why a text is not [Codec.Valid]: with codeformat.ErrShape, or with codeformat.ErrCheck.
func (c *Codec) Check(text string) error {
	_, err := c.format.Parse(text)
	return err
}
