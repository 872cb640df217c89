apiVersion: v2
name: ticketd
description: A replicated service that never issues an ID twice
version: 0.1.0
kubeVersion: ">=1.30.0-0"
