strategy: closed_form
