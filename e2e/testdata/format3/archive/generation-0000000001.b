ticketd archive
{"number":1,"cluster":"621e854c327530ebeddb4da2","unbounded":true}òyG9ÃsÑ)æ ä®«¥Dˆ²¾åsåŞığª½”GŞô