apiVersion: 1
providers:
  - name: hoplab
    folder: hoplab
    type: file
    options:
      path: ${HOPLAB_DASHBOARDS}
