<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.github.ticketd</groupId>
    <artifactId>ticketd-parent</artifactId>
    <version>0.1.0</version>
  </parent>
  <artifactId>ticketd-client</artifactId>
  <description>A client for ticketd, with no dependencies</description>

  <properties>
    <module.name>io.github.ticketd</module.name>
  </properties>
</project>
