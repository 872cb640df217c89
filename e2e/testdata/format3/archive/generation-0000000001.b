ticketd archive
{"number":1,"cluster":"a1ceedfb103acbdab9dbcdc5","unbounded":true}:Z.ˆ¥Ü‡Ck¿”Z=ä0?ğºQdü„ÖøX0Ü´