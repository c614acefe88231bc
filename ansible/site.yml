- name: Deploy the controller
  hosts: controller
  become: true
  roles: [hoplab_controller]

- name: Install, enrol or upgrade the agents
  hosts: nodes
  become: true
  roles: [hoplab_agent]
