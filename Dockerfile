# `make image` builds this. It puts the static binary and the CA certificates in
# the build's context, so no other image is needed, and this one has no shell.
FROM scratch
COPY root/ /
COPY --chown=65532:65532 state/ /var/lib/
USER 65532:65532
ENV PATH=/usr/bin TICKETD_DATA_DIR=/var/lib/ticketd/data
EXPOSE 7400 7401 7402 7402/udp 7403
ENTRYPOINT ["/usr/bin/ticketd"]
CMD ["server"]
