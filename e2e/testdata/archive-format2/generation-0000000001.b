ticketd archive
{"number":1,"cluster":"105e927a25f46d72711b8131","unbounded":true}鰬鶃众骖'g睵Z/v$C橘暄	񶬚曇,