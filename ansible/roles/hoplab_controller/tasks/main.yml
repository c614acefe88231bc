- name: Check that Compose is there
  ansible.builtin.command:
    argv: "{{ hoplab_controller_compose + ['version'] }}"
  changed_when: false
  check_mode: false

- name: Make the stack's folder
  ansible.builtin.file:
    path: "{{ hoplab_controller_folder }}"
    state: directory
    mode: "0755"

- name: Make a private folder for the secrets
  ansible.builtin.file:
    path: "{{ hoplab_controller_secrets }}"
    state: directory
    mode: "0700"
  delegate_to: localhost
  become: false

- name: Pack the sources as they were last committed
  ansible.builtin.command:
    argv: [git, -c, tar.umask=022, archive, --output, "{{ hoplab_controller_secrets }}/sources.tar", HEAD]
    chdir: "{{ hoplab_controller_sources }}"
  delegate_to: localhost
  become: false
  changed_when: false

- name: Unpack them
  ansible.builtin.unarchive:
    src: "{{ hoplab_controller_secrets }}/sources.tar"
    dest: "{{ hoplab_controller_folder }}"
  register: hoplab_controller_unpacked

- name: Write the settings
  ansible.builtin.copy:
    content: |
      {% for name, value in hoplab_controller_settings.items() %}
      {{ name }}={{ value }}
      {% endfor %}
    dest: "{{ hoplab_controller_folder }}/.env"
    mode: "0600"

- name: Start the stack, and build its image if the sources are new
  ansible.builtin.command:
    argv: "{{ hoplab_controller_compose + ['up', '--detach'] + hoplab_controller_build + hoplab_controller_services }}"
    chdir: "{{ hoplab_controller_folder }}"
  vars:
    hoplab_controller_build: "{{ ['--build'] if hoplab_controller_unpacked is changed else [] }}"
  register: hoplab_controller_up
  changed_when: hoplab_controller_up.stderr is search("(?i)creat")

- name: Read the secrets
  ansible.builtin.command:
    argv: "{{ hoplab_controller_compose + ['exec', '-T', 'controller', 'cat', '/var/lib/hoplab/server/' ~ item] }}"
    chdir: "{{ hoplab_controller_folder }}"
  loop: [enrol.token, user.token, grafana.password]
  register: hoplab_controller_read
  changed_when: false
  no_log: true

- name: Keep them on this machine
  ansible.builtin.copy:
    content: "{{ item.stdout }}\n"
    dest: "{{ hoplab_controller_secrets }}/{{ item.item }}"
    mode: "0600"
  loop: "{{ hoplab_controller_read.results }}"
  delegate_to: localhost
  become: false
  diff: false
  no_log: true
