ticketd archive
{"number":1,"cluster":"e93ff4c3e99158221552f6d3","unbounded":true}8s%ßkàL©‹iÂæ g7¦ñj¾Áéã ŠÕh¼